#pragma once

// Joins the graphs of a batch into one, as PyTorch Geometric's Batch does.

#include "load/stages/graph_plan.h"
#include "simulation/mesh/boundaries.h"
#include "simulation/mesh/links.h"

namespace shardsmith {

/// One sample's part of a batch.
struct Graph {
  struct Part {
    size_t zone;
    std::shared_ptr<const mesh::Links> edges;
    /// Null unless the batch says which vertices the zone's cells have.
    std::shared_ptr<const mesh::Links> cell_vertices;
    std::vector<mesh::Boundary> boundaries;
    std::vector<std::vector<int64_t>> boundary_vertices;
  };

  /// For each step: its mesh, and the plan's fields and globals.
  std::vector<mesh::Mesh> meshes;
  std::vector<std::vector<mesh::Field>> fields;
  std::vector<std::vector<const StoredNode*>> globals;
  /// In the first step.
  mesh::Field positions;
  /// The zones whose vertices are its nodes.
  std::vector<Part> parts;
  /// For vertices, cells and particles: the zones whose values the fields have.
  std::array<std::vector<size_t>, 3> zones;

  std::span<const size_t> zones_at(mesh::Location at) const {
    return zones.at(static_cast<size_t>(at));
  }
  int64_t count(mesh::Location at) const;
};

/// What a batch's tensors hold for each point or graph.
struct GraphValues {
  mesh::PointValue positions;
  std::vector<mesh::PointValue> fields;
  std::vector<mesh::PointValue> globals;
};

std::vector<BatchTensor> join_graphs(std::span<const Graph> graphs, const GraphPlan& plan,
                                     const GraphValues& values);

}  // namespace shardsmith
