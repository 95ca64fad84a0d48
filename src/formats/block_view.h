#pragma once

#include <cstdint>
#include <span>

namespace shardsmith {

/// One byte of each item of a block: a byte for each, or the same for all.
struct Plane {
  /// Null for a run.
  const char* bytes;
  char run;
};

/// A block's items, in whichever form is nearest to hand.
struct BlockView {
  /// Side by side, unless there are planes.
  const char* items = nullptr;
  /// Whether `items` has just one, which stands for all.
  bool repeated = false;
  /// One for each byte of an item.
  std::span<const Plane> planes;
};

}  // namespace shardsmith
