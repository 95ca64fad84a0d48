#pragma once

#include <cstdint>

#include "base/permutation.h"

namespace shardsmith {

/// Whole blocks are shuffled, and the short one comes last. They start from a random item and wrap
/// around, so that each epoch has other blocks.
class BlockShuffle {
 public:
  BlockShuffle(int64_t size, int64_t block, uint64_t seed)
      : size_(size),
        block_(block),
        start_(block == 1 ? 0 : pick_below(size, scramble(seed))),
        blocks_(size / block, seed) {}

  int64_t operator()(int64_t position) const {
    if (position / block_ < size_ / block_) {
      position = (blocks_(position / block_) * block_) + (position % block_);
    }
    return position < size_ - start_ ? position + start_ : position - (size_ - start_);
  }

 private:
  int64_t size_;
  int64_t block_;
  int64_t start_;
  Permutation blocks_;
};

}  // namespace shardsmith
