#pragma once

// What an array's documents say, in one form for both versions.

#include <string>
#include <vector>

#include "formats/zarr/hierarchy.h"
#include "formats/zarr/steps.h"

namespace shardsmith::zarr {

/// The array's axes as they are stored, from the slowest to the fastest.
using AxisOrder = std::vector<size_t>;

template <typename T>
std::vector<T> reordered(const std::vector<T>& values, const AxisOrder& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const size_t axis : order) result.push_back(values[axis]);
  return result;
}

/// How a shard holds its parts, which are chunks or smaller shards. Its index has two numbers of 64
/// bits for each: the offset and the length, or all ones twice for a part that is absent.
struct Sharding {
  /// Of the index.
  AxisOrder order;
  int64_t parts = 0;
  bool has_index_at_start = false;
  Steps index_steps;
  /// Applied to the whole shard.
  Steps steps;
};

/// All shapes have the array's own order of axes.
struct Metadata {
  /// Throws DataError for damage, and for what we lack, by name.
  explicit Metadata(const Node& node);

  /// The name of the file at this position among the files.
  std::string key_of(const Shape& position) const;
  const Shape& chunks() const { return cells.back(); }

  int version;
  Shape shape;
  Dtype dtype;
  /// One item.
  std::string fill;
  /// What a file covers, and then a part of each level of shards.
  std::vector<Shape> cells;
  std::vector<Sharding> shardings;
  /// Of the items in a chunk.
  AxisOrder order;
  Steps steps;
  bool has_key_prefix = false;
  char separator = '.';
  /// Such as "delta, blosc (shuffle, lz4)".
  std::string compression;
};

/// The attributes, with _FillValue as an item of the array wherever xarray would take one.
Attributes attributes_of(const Node& node, const Metadata& array);
Attributes attributes_of(const Node& group);

/// From `dimension_names` or xarray's attribute. None if neither names an axis.
Dims dims_of(const Node& node, size_t rank);

}  // namespace shardsmith::zarr
