#pragma once

// Copies fields' values into tensors, a point after another.

#include <cstddef>
#include <string>
#include <vector>

#include "simulation/mesh/fields.h"

namespace shardsmith::mesh {

/// What a tensor holds for one point.
struct PointValue {
  /// Arrays of different types meet in int64 or float64.
  std::string dtype;
  Shape shape;

  /// Both throw DataError if it cannot also hold these.
  void admit(const Field& field);
  void admit(const StoredNode& node, const Shape& item);
  int64_t bytes() const;
};

/// Where the values of consecutive points go, in C order.
struct Target {
  const PointValue& value;
  std::byte* first;
  int64_t stride;
  /// Otherwise what a zone lacks is NaN, if the type has that.
  bool lacking_is_zero = false;
};

/// `points` count from zero within the zone, without its rind. Null stands for all.
void copy_points(const Mesh& mesh, const Field& field, size_t zone,
                 const std::vector<int64_t>* points, const Target& target);

/// A whole node as the value of one point. It may be null.
void copy_whole(const Sample& sample, const StoredNode* node, const Target& target);

}  // namespace shardsmith::mesh
