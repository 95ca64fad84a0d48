#pragma once

// A zone's boundary conditions, and the vertices that they hold for.

#include <string>
#include <vector>

#include "simulation/mesh/elements.h"

namespace shardsmith::mesh {

struct Boundary {
  const StoredNode* node;
  /// Its family's, if it has one, and else its own.
  std::string name;
  /// Its number in CGNS's BCType_t, through its family if need be. Any other type is 1.
  int64_t type;
};

std::vector<Boundary> boundaries_of(const Mesh& mesh, const Zone& zone);

/// For each boundary, its vertices, counted from zero. Some may come more than once. Throws
/// DataError for one that lies outside the zone.
std::vector<std::vector<int64_t>> vertices_on(std::span<const Boundary> boundaries,
                                              const Mesh& mesh, const Zone& zone,
                                              const MeshCache& cache);

}  // namespace shardsmith::mesh
