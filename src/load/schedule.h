#pragma once

#include <cstdint>
#include <vector>

#include "base/row_index.h"
#include "shardsmith/loader.h"

namespace shardsmith {

/// Which items a rank gets at each step. Items are in groups, and a global batch is of one group.
class Schedule {
 public:
  /// Throws UsageError.
  Schedule(std::vector<int64_t> group_sizes, const LoaderOptions& options);

  int64_t steps() const { return steps_.rows(); }
  uint64_t seed_of(int64_t epoch) const;

  struct Turn {
    size_t group;
    /// Counted within the group. They are in order if a pool is to do the shuffling.
    std::vector<int64_t> items;
    /// Of the first among all ranks' items of the epoch, as if every batch were full.
    int64_t position;
    /// The epoch's.
    uint64_t seed;
  };
  Turn at(int64_t epoch, int64_t step) const;

 private:
  std::vector<int64_t> sizes_;
  LoaderOptions options_;
  RowIndex steps_;
};

}  // namespace shardsmith
