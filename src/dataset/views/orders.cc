// The views that sort, divide and resample rows.

#include <arrow/type_traits.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/hash.h"
#include "base/heartbeat.h"
#include "base/permutation.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/conform.h"
#include "columns/value_text.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

// Appends bytes that compare as the value does, and that start no other value's.
void append_ordered(const arrow::ArrayData& column, int64_t row, std::string& key) {
  const arrow::Type::type type = column.type->id();
  if (type == arrow::Type::BOOL) {
    key += arrow::bit_util::GetBit(column.buffers[1]->data(), column.offset + row) ? '1' : '0';
  } else if (arrow::is_floating(type)) {
    // Adding zero makes -0 into 0.
    auto bits = std::bit_cast<uint64_t>(float_at(column, row) + 0.0);
    bits ^= bits >> 63 != 0 ? UINT64_MAX : uint64_t{1} << 63;
    for (int shift = 56; shift >= 0; shift -= 8) key += static_cast<char>(bits >> shift);
  } else if (arrow::is_primitive(type) || arrow::is_decimal(type)) {
    const std::string_view bytes = bytes_at(column, row);
    key.append(bytes.rbegin(), bytes.rend());
    if (!arrow::is_unsigned_integer(type)) key[key.size() - bytes.size()] ^= '\x80';
  } else {
    for (const char byte : bytes_at(column, row)) {
      key += byte;
      if (byte == 0) key += '\xFF';
    }
    key.append(2, '\0');
  }
}

void append_sort_key(const arrow::ArrayData& column, int64_t row, bool descending,
                     std::string& key) {
  const bool is_null = !is_valid(column, row);
  if (is_null || (arrow::is_floating(column.type->id()) && std::isnan(float_at(column, row)))) {
    key += is_null ? '2' : '1';
    return;
  }
  key += '0';
  const size_t start = key.size();
  append_ordered(column, row, key);
  for (size_t at = start; descending && at < key.size(); ++at)
    key[at] = static_cast<char>(~key[at]);
}

}  // namespace

Dataset Dataset::sort(const std::vector<SortKey>& keys) const {
  if (keys.empty()) throw UsageError("name a column to sort by");
  std::vector<std::string> names(keys.size());
  std::ranges::transform(keys, names.begin(), &SortKey::column);
  const Dataset columns = select_columns(names);
  if (columns.schema()->num_fields() != std::ssize(keys))
    throw UsageError("several columns have the name to sort by");
  std::vector<TypePtr> types;
  for (const FieldPtr& field : columns.schema()->fields()) types.push_back(key_type(*field));

  // The key's first bytes settle most comparisons without a look at the rest.
  struct Entry {
    uint64_t start;
    int64_t row;
  };
  std::vector<Entry> entries;
  entries.reserve(size());
  std::string bytes;
  std::vector<size_t> ends = {0};
  scan_rows(columns, [&](int64_t first, const BatchPtr& batch) {
    std::vector<DataPtr> values = batch->column_data();
    for (size_t i = 0; i < values.size(); ++i) values[i] = conform(values[i], types[i]);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      for (size_t i = 0; i < values.size(); ++i)
        append_sort_key(*values[i], row, keys[i].descending, bytes);
      uint64_t start = 0;
      for (size_t at = ends.back(); at < ends.back() + 8; ++at)
        start = start << 8 | (at < bytes.size() ? static_cast<uint8_t>(bytes[at]) : 0);
      entries.push_back({start, first + row});
      ends.push_back(bytes.size());
    }
  });
  const auto key_of = [&](int64_t row) {
    return std::string_view(bytes).substr(ends[row], ends[row + 1] - ends[row]);
  };
  uint64_t turn = 0;
  std::ranges::sort(entries, [&](const Entry& a, const Entry& b) {
    heartbeat_at(turn++);
    if (a.start != b.start) return a.start < b.start;
    const int order = key_of(a.row).compare(key_of(b.row));
    return order != 0 ? order < 0 : a.row < b.row;
  });
  std::vector<int64_t> rows(entries.size());
  std::ranges::transform(entries, rows.begin(), &Entry::row);
  return select(std::move(rows));
}

Dataset Dataset::shard(int64_t count, int64_t index) const {
  if (index < 0 || index >= count)
    fail<UsageError>("there is no shard {} of {}; they are counted from 0", index, count);
  const auto start = [&](int64_t i) { return (size() / count * i) + std::min(i, size() % count); };
  return select(Slice{start(index), start(index + 1)});
}

std::pair<Dataset, Dataset> Dataset::train_test_split(int64_t test_rows, uint64_t seed) const {
  if (test_rows < 1 || test_rows >= size()) {
    fail<UsageError>("a test split of {} out of {} would leave a split empty",
                     format_count(test_rows, "row"), format_count(size()));
  }
  const Dataset shuffled = shuffle(seed);
  return {shuffled.select(Slice{test_rows}), shuffled.select(Slice{0, test_rows})};
}

// Stratified sampling: the sum of the weights is cut into `length` equal parts, and a point is
// drawn from each. So a row's count is less than two from its exact share.
Dataset Dataset::resample(std::span<const double> weights, std::optional<int64_t> length,
                          uint64_t seed) const {
  if (std::ssize(weights) != size()) {
    fail<UsageError>("there are {} for {}", format_count(std::ssize(weights), "weight"),
                     format_count(size(), "row"));
  }
  const auto sums = std::make_shared<std::vector<double>>();
  sums->reserve(weights.size());
  double total = 0;
  for (const double weight : weights) {
    total += weight;
    if (weight < 0 || !std::isfinite(total)) {
      fail<UsageError>("the weight of row {} is {}. Weights are finite, and zero or more.",
                       sums->size(), weight);
    }
    sums->push_back(total);
  }
  const int64_t count = length.value_or(size());
  if (count < 0) throw UsageError("the length cannot be negative");
  if (total == 0 && count > 0) throw UsageError("all weights are zero");
  const auto row_of = [=, order = Permutation(count, seed)](int64_t i) -> int64_t {
    const int64_t part = order(i);
    const double within = static_cast<double>(derive_seed(~seed, part) >> 11) * 0x1p-53;
    const double point =
        (static_cast<double>(part) + within) * (total / static_cast<double>(count));
    return std::ranges::upper_bound(*sums, std::min(point, std::nextafter(total, 0))) -
           sums->begin();
  };
  return Dataset(mapped_store(store(), count, row_of, [=] {
    return fmt::format("resample {} {} {}", count, seed, checksum(bytes_of(std::span(*sums))));
  }));
}

}  // namespace shardsmith
