#include "dataset/row_store.h"

#include <arrow/record_batch.h>
#include <fmt/format.h>

#include <numeric>

#include "base/hash.h"
#include "columns/gather.h"

namespace shardsmith {

std::string RowStore::fingerprint() const {
  constexpr int64_t kProbes = 256;
  Hasher hasher;
  hasher.add_number(size());
  hasher.add_item(schema()->ToString());
  std::vector<int> columns(schema()->num_fields());
  std::iota(columns.begin(), columns.end(), 0);
  const int64_t count = std::min(size(), kProbes);
  for (int64_t i = 0; i < count; ++i) {
    const auto row = static_cast<int64_t>(static_cast<__int128_t>(i) * (size() - 1) /
                                          std::max<int64_t>(count - 1, 1));
    const RowRange range{row, row + 1};
    std::vector<DataPtr> values;
    for (const Chunks& column : read({&range, 1}, columns)) values.push_back(column.at(0));
    hasher.add_number(static_cast<int64_t>(
        hash_rows(*arrow::RecordBatch::Make(schema(), 1, std::move(values)))[0]));
  }
  return hasher.hex();
}

std::string RowStore::place_of(int64_t row) const {
  return fmt::format("row {} of a table in memory", row);
}

}  // namespace shardsmith
