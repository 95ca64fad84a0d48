#pragma once

#include <algorithm>
#include <cstdint>

namespace shardsmith {

/// Chooses how many rows each batch of a scan gets, so that it holds about `bytes` when decoded.
class BatchSizer {
 public:
  BatchSizer(int64_t bytes, int64_t most_rows) : bytes_(bytes), most_rows_(most_rows) {}

  /// The count to try next.
  int64_t rows(int64_t left) const { return std::min(step_, left); }

  /// Learns what a count weighs, and says whether it will do. A single row always does.
  bool accepts(int64_t rows, int64_t bytes) {
    constexpr int64_t kGrowth = 8;
    step_ = std::clamp<int64_t>(rows * bytes_ / std::max<int64_t>(bytes, 1), 1,
                                std::min(kGrowth * step_, most_rows_));
    return rows <= 1 || bytes <= 2 * bytes_;
  }

 private:
  int64_t bytes_;
  int64_t most_rows_;
  int64_t step_ = 16;
};

}  // namespace shardsmith
