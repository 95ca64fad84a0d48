#pragma once

#include <cstdint>
#include <vector>

#include "base/row_index.h"

namespace shardsmith {

/// Ascending row numbers in two bytes each.
class RowSet {
 public:
  /// The row must be above the last.
  void add(int64_t row) {
    if (blocks_.empty() || blocks_.back() != row >> 16) {
      blocks_.push_back(row >> 16);
      starts_.push_back(size());
    }
    lows_.push_back(static_cast<uint16_t>(row));
  }

  /// To be called after the last add().
  void finish() {
    starts_.push_back(size());
    index_ = RowIndex(std::move(starts_));
    lows_.shrink_to_fit();
  }

  int64_t size() const { return std::ssize(lows_); }
  int64_t operator[](int64_t i) const { return blocks_[index_.find(i)] << 16 | lows_[i]; }

 private:
  std::vector<uint16_t> lows_;
  /// The high bits of each run of rows that share them, and where it starts.
  std::vector<int64_t> blocks_;
  std::vector<int64_t> starts_;
  RowIndex index_;
};

}  // namespace shardsmith
