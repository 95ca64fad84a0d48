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

/// One loop over items: how often, and how far it moves in the source and, in bytes, in the output.
struct Loop {
  int64_t count = 1;
  int64_t from = 0;
  int64_t to = 0;
};

/// Puts together the items that two nested loops reach from item `first` of the planes. It reads no
/// other bytes of them. `ahead` is how far from each item to prefetch one that is wanted soon.
void unshuffle(std::span<const Plane> planes, int64_t first, Loop outer, Loop inner, char* out,
               Loop ahead = {});

/// The same without vectors.
void unshuffle_plainly(std::span<const Plane> planes, int64_t first, Loop outer, Loop inner,
                       char* out);

/// Undoes the shuffle of Blosc and HDF5, which leave a tail shorter than an item as it is.
void unshuffle_all(std::span<const char> shuffled, int64_t item_bytes, char* out);

}  // namespace shardsmith
