#pragma once

#include <optional>

#include "base/cache.h"
#include "dataset/arrays/boxes.h"

namespace shardsmith {

/// Picks nonzero items of masks. It reads a mask once, to count them in each small cell, and after
/// that only the cell of the pick. Thread-safe.
class Foreground {
 public:
  /// Each of them is equally likely, and NaN is not one. Unset if there is none. Masks of one
  /// `identity` must be equal; the counts of one without any are not kept.
  std::optional<Shape> pick(const ArrayBox& mask, std::optional<uint64_t> identity, uint64_t seed,
                            int threads) const;

 private:
  CacheShare counts_;
};

}  // namespace shardsmith
