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

std::vector<RowSet> fill_buckets(const Dataset& images, const std::vector<Bucket>& buckets,
                                 int64_t min_size) {
  std::ranges::for_each(buckets, check_bucket);
  const Dataset sizes = images.select_columns({"height", "width"});
  for (const FieldPtr& field : sizes.schema()->fields()) {
    if (!arrow::is_integer(field->type()->id())) {
      fail<UsageError>("column '{}' does not hold integers", field->name());
    }
  }
  std::vector<double> ratios(buckets.size());
  std::ranges::transform(buckets, ratios.begin(), ratio_of);
  std::vector<RowSet> rows(buckets.size());
  scan_rows(sizes, [&](int64_t first, const BatchPtr& batch) {
    const std::vector<DataPtr> sides = batch->column_data();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (!is_valid(*sides[0], row) || !is_valid(*sides[1], row)) continue;
      const Bucket size{integer_at(*sides[0], row), integer_at(*sides[1], row)};
      if (std::min(size.height, size.width) < std::max<int64_t>(min_size, 1)) continue;
      const double own = ratio_of(size);
      const auto nearest = std::ranges::min_element(
          ratios, {}, [own](double ratio) { return std::abs(ratio - own); });
      rows[nearest - ratios.begin()].add(first + row);
    }
  });
  for (RowSet& set : rows) set.finish();
  return rows;
}

}  // namespace shardsmith
