#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/shape.h"

namespace shardsmith {

struct SliceRange {
  int64_t start;
  int64_t step;
  int64_t count;
};

/// As Python's slice.indices().
SliceRange range_of(const Slice& slice, int64_t size);

/// Some of an axis's chosen indices, which lie in one chunk or block.
struct IndexSpan {
  int64_t cell;
  int64_t first;
  int64_t count;
};

/// The items that a key chooses, axis by axis of the array, and where each goes in the result.
struct Selection {
  struct Pick {
    int64_t index;
    int64_t to;
  };

  /// Its indices ascend: evenly, or as the picks say. Places in the result are in bytes.
  struct Axis {
    int64_t start = 0;
    int64_t step = 1;
    int64_t count = 0;
    /// Negative where the key ran backwards.
    int64_t stride = 0;
    std::vector<Pick> picks;

    int64_t index(int64_t k) const { return picks.empty() ? start + (k * step) : picks[k].index; }
    int64_t to(int64_t k) const { return picks.empty() ? k * stride : picks[k].to; }
    int64_t count_below(int64_t limit) const;

    /// Cuts some of its indices where cells end, which have this extent and start at `origin`.
    void cut(const IndexSpan& whole, int64_t origin, int64_t extent,
             std::vector<IndexSpan>& spans) const;
  };

  /// At most one has picks.
  std::vector<Axis> axes;
  /// Where the item at the first index of every even axis goes.
  int64_t offset = 0;
  /// Of the result.
  Shape shape;
  int64_t bytes = 0;
};

/// Throws RangeError where NumPy raises IndexError, and UsageError for a step of zero.
Selection select(const Key& key, const Shape& shape, int64_t item_bytes);

/// The items of a selection that lie within smaller extents. Each keeps its place in the result.
Selection clipped(Selection selection, const Shape& extents);

/// The whole of a box.
Key box_key(const Shape& start, const Shape& extents);

/// Cuts a key into keys whose results, one after another, are its own. Each gives about `bytes` or
/// fewer, unless it has an index array.
void for_each_part(const Key& key, const Shape& shape, int64_t item_bytes, int64_t bytes,
                   const std::function<void(const Key&)>& visit);

}  // namespace shardsmith
