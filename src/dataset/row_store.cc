#include "dataset/row_store.h"

#include <arrow/array/util.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <fmt/format.h>

#include <numeric>

#include "base/fail.h"
#include "base/hash.h"
#include "base/heartbeat.h"

namespace shardsmith {

std::string RowStore::fingerprint() const {
  constexpr int64_t kProbes = 256;
  Hasher hasher;
  hasher.add_number(size());
  hasher.add_item(schema()->ToString());
  const std::vector<int> columns = all_columns(*this);
  const int64_t count = std::min(size(), kProbes);
  for (int64_t i = 0; i < count; ++i) {
    const auto row = static_cast<int64_t>(static_cast<__int128_t>(i) * (size() - 1) /
                                          std::max<int64_t>(count - 1, 1));
    heartbeat();
    const RowRange range{row, row + 1};
    std::vector<DataPtr> values;
    for (const Chunks& column : read({&range, 1}, columns, {})) values.push_back(column.at(0));
    hasher.add_number(static_cast<int64_t>(
        hash_rows(*arrow::RecordBatch::Make(schema(), 1, std::move(values)))[0]));
  }
  return hasher.hex();
}

void RowStore::stack_on(const RowStore& source, int frames) {
  // Reading and destroying views recurse. This many fit into half of the usual stack of 8 MB.
  constexpr int kDeepest = 10'000;
  depth_ = std::max(depth_, source.depth_ + frames);
  if (depth_ > kDeepest) {
    throw UsageError(
        "too many views are stacked on each other. Choose the rows with one select, give concat or "
        "mix all the parts at once, or pack the view and open the result.");
  }
}

std::string RowStore::place_of(int64_t row) const {
  return fmt::format("row {} of a table in memory", row);
}

void RowStore::list_lengths(std::span<const RowRange> ranges, int column,
                            std::vector<int32_t>& lengths) const {
  constexpr int64_t kRowsAtOnce = 1024;
  for (auto [begin, end] : ranges) {
    for (; begin < end; begin += kRowsAtOnce, heartbeat()) {
      const RowRange some{begin, std::min(begin + kRowsAtOnce, end)};
      const std::vector<Chunks> found = read({&some, 1}, {&column, 1}, {});
      for (const DataPtr& lists : found[0]) {
        append_list_lengths({lists.get(), 0, lists->length}, lengths);
      }
    }
  }
}

std::shared_ptr<arrow::Table> to_table(const SchemaPtr& schema, const std::vector<Chunks>& columns,
                                       int64_t rows) {
  arrow::ChunkedArrayVector chunked;
  chunked.reserve(columns.size());
  for (const Chunks& column : columns) {
    arrow::ArrayVector chunks(column.size());
    std::ranges::transform(column, chunks.begin(), arrow::MakeArray);
    chunked.push_back(std::make_shared<arrow::ChunkedArray>(std::move(chunks)));
  }
  return arrow::Table::Make(schema, std::move(chunked), rows);
}

std::vector<int> all_columns(const RowStore& store) {
  std::vector<int> columns(store.schema()->num_fields());
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

}  // namespace shardsmith
