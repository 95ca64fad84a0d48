#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "columns/gather.h"
#include "dataset/row_store.h"

namespace shardsmith {

/// Rows of one column that were read in a convenient order, to be gathered into the order asked.
class StagedColumn {
 public:
  void add(const Chunks& chunks) {
    for (const DataPtr& chunk : chunks) add(chunk, chunk->length);
  }
  void add_nulls(int64_t rows) { add(nullptr, rows); }

  /// Adds the runs of the rows that were staged at these positions.
  void locate(int64_t position, int64_t length, std::vector<Run>& runs) const {
    for (auto i = std::ranges::upper_bound(starts_, position) - starts_.begin() - 1; length > 0;
         ++i) {
      const int64_t count = std::min(length, starts_[i + 1] - position);
      append_run(runs, {arrays_[i].get(), position - starts_[i], count});
      position += count;
      length -= count;
    }
  }

 private:
  void add(DataPtr array, int64_t rows) {
    arrays_.push_back(std::move(array));
    starts_.push_back(starts_.back() + rows);
  }

  std::vector<DataPtr> arrays_;
  std::vector<int64_t> starts_ = {0};
};

}  // namespace shardsmith
