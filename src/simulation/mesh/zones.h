#pragma once

// The zones of one step, and where their arrays' values lie on them.

#include <cstdint>
#include <vector>

#include "simulation/mesh/step_tree.h"

namespace shardsmith::mesh {

/// kElsewhere is on faces or edges, on part of a zone, or of a size that does not fit it.
enum class Location : uint8_t { kVertex, kCell, kParticle, kElsewhere };

/// A coordinate, or an array of a solution.
struct ZoneArray {
  const StoredNode* node;
  bool is_coordinate = false;
  /// Whether it is one of the default fields.
  bool is_usual = true;
  Location location = Location::kElsewhere;
  /// How many points it has on each of the zone's axes, with its rind, and how many of them come
  /// before the zone's own.
  Shape extents;
  Shape rind;
  /// The shape of one point's value, and how many of those axes come before the points'.
  Shape item;
  size_t leading_axes = 0;
};

struct Zone {
  const StoredNode* base;
  const StoredNode* node;
  bool is_structured = false;
  /// kParticle for particles beside a mesh. Where there is none, they are its vertices.
  Location points = Location::kVertex;
  /// On each axis. An unstructured zone has one.
  Shape vertices;
  Shape cells;
  std::vector<ZoneArray> arrays;

  const Shape& extents(Location at) const { return at == Location::kCell ? cells : vertices; }
  int64_t count(Location at) const { return volume(extents(at)); }
};

struct Mesh {
  /// Throws DataError for a zone whose size is not as CGNS has it.
  Mesh(const Sample& sample, size_t step);

  StepTree tree;
  /// Of all bases, in the tree's order.
  std::vector<Zone> zones;
};

}  // namespace shardsmith::mesh
