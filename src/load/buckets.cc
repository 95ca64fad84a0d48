#include "load/buckets.h"

#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/cells.h"
#include "dataset/views/views.h"
#include "formats/image/image.h"

namespace shardsmith {
namespace {

constexpr int64_t kLongestSide = 1 << 20;

double ratio_of(const Bucket& bucket) {
  return static_cast<double>(bucket.height) / static_cast<double>(bucket.width);
}

void check_bucket(const Bucket& bucket) {
  if (std::min(bucket.height, bucket.width) < 1 ||
      std::max(bucket.height, bucket.width) > kLongestSide) {
    fail<UsageError>("{}x{} is not the size of an image", bucket.height, bucket.width);
  }
}

std::vector<Bucket> in_order(std::vector<Bucket> buckets) {
  std::ranges::for_each(buckets, check_bucket);
  std::ranges::stable_sort(buckets, {}, ratio_of);
  return buckets;
}

Bucket parse_sides(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  const auto height = parse_number<int64_t>(trim(text.substr(0, at)));
  const auto width =
      at == std::string::npos ? std::nullopt : parse_number<int64_t>(trim(text.substr(at + 1)));
  if (!height || !width) fail<UsageError>("'{}' is not HEIGHT{}WIDTH", printable(text), separator);
  check_bucket({*height, *width});
  return {*height, *width};
}

// The height and the width; then the orientation, if it counts; then the format, if that does.
Dataset shape_columns(const Dataset& images, Turning turning) {
  std::vector<std::string> names = {"height", "width"};
  Dataset sides = images.select_columns(names);
  for (const FieldPtr& field : sides.schema()->fields()) {
    if (!arrow::is_integer(field->type()->id())) {
      fail<UsageError>("column '{}' does not hold integers", field->name());
    }
  }
  const auto has = [&](const char* name, bool (*accepts)(arrow::Type::type)) {
    const FieldPtr field = images.schema()->GetFieldByName(name);
    return field && accepts(field->type()->id());
  };
  if (!has("orientation", arrow::is_integer)) return sides;
  names.emplace_back("orientation");
  if (turning == Turning::kOnlyTiff) {
    if (!has("format", arrow::is_string)) return sides;
    names.emplace_back("format");
  }
  return images.select_columns(names);
}

bool is_turned(const std::vector<DataPtr>& columns, int64_t row) {
  if (columns.size() < 3 || !is_valid(*columns[2], row)) return false;
  if (!swaps_sides(integer_at(*columns[2], row))) return false;
  return columns.size() < 4 || (is_valid(*columns[3], row) && bytes_at(*columns[3], row) == "TIFF");
}

}  // namespace

std::vector<Bucket> buckets_by_step(int64_t base, int64_t step) {
  check_bucket({base, base});
  if (step < 1 || step > base / 2) throw UsageError("the step must be from 1 to half of the base");
  std::vector<Bucket> buckets = {{base, base}};
  for (int64_t longer = base, shorter = base; longer < 2 * base || shorter > base / 2;) {
    longer = std::min(longer + step, 2 * base);
    shorter = std::max(shorter - step, base / 2);
    buckets.insert(buckets.end(), {{longer, shorter}, {shorter, longer}});
  }
  return in_order(std::move(buckets));
}

std::vector<Bucket> buckets_by_ratio(int64_t base, const std::vector<std::string>& ratios,
                                     int64_t align) {
  check_bucket({base, base});
  if (align < 1 || base % align != 0) throw UsageError("the base must be a multiple of align");
  std::vector<Bucket> buckets;
  buckets.reserve(ratios.size());
  for (const std::string& text : ratios) {
    const auto [height, width] = parse_sides(text, ':');
    const int64_t cells = (base / align) * (base / align);
    const auto scale = static_cast<int64_t>(
        std::sqrt(static_cast<double>(cells) / static_cast<double>(height * width)));
    buckets.push_back({scale * height * align, scale * width * align});
  }
  return in_order(std::move(buckets));
}

std::vector<Bucket> buckets_of_sizes(const std::vector<std::string>& sizes) {
  std::vector<Bucket> buckets;
  buckets.reserve(sizes.size());
  for (const std::string& text : sizes) buckets.push_back(parse_sides(ascii_lower(text), 'x'));
  return in_order(std::move(buckets));
}

FilledBuckets fill_buckets(const Dataset& images, const std::vector<Bucket>& buckets,
                           int64_t min_size, Turning turning) {
  std::ranges::for_each(buckets, check_bucket);
  std::vector<double> ratios(buckets.size());
  std::ranges::transform(buckets, ratios.begin(), ratio_of);
  const auto nearest = [&](const Bucket& size) {
    const auto distance = [own = ratio_of(size)](double ratio) { return std::abs(ratio - own); };
    return std::ranges::min_element(ratios, {}, distance) - ratios.begin();
  };
  FilledBuckets filled{std::vector<RowSet>(buckets.size())};
  scan_rows(shape_columns(images, turning), [&](int64_t first, const BatchPtr& batch) {
    const std::vector<DataPtr> columns = batch->column_data();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (!is_valid(*columns[0], row) || !is_valid(*columns[1], row)) continue;
      const Bucket size{integer_at(*columns[0], row), integer_at(*columns[1], row)};
      if (std::min(size.height, size.width) < std::max<int64_t>(min_size, 1)) continue;
      const bool swaps = is_turned(columns, row);
      const auto bucket = nearest(swaps ? Bucket{size.width, size.height} : size);
      if (swaps && bucket != nearest(size)) filled.turning_matters = true;
      filled.rows[bucket].add(first + row);
    }
  });
  for (RowSet& set : filled.rows) set.finish();
  return filled;
}

}  // namespace shardsmith
