#pragma once

// What is linked to what in a zone. Each list is worked out once for all samples that share the
// zone's elements. The functions throw DataError.

#include <memory>

#include "simulation/mesh/mesh_cache.h"
#include "simulation/mesh/zones.h"

namespace shardsmith::mesh {

/// Distinct pairs of uint32, sorted by `from` and then by `to`.
struct Links {
  BufferPtr from;
  BufferPtr to;

  int64_t size() const { return from->size() / 4; }
  int64_t bytes() const { return 8 * size(); }
};

/// From vertex to vertex, in both directions, along the elements' edges or the lines of the grid.
std::shared_ptr<const Links> edges_of(const Mesh& mesh, const Zone& zone, const MeshCache& cache);

/// From each cell to its vertices.
std::shared_ptr<const Links> cell_vertices_of(const Mesh& mesh, const Zone& zone,
                                              const MeshCache& cache);

/// By the stored hashes.
bool have_same_elements(const Mesh& mesh, const Zone& zone, const Mesh& other_mesh,
                        const Zone& other);

}  // namespace shardsmith::mesh
