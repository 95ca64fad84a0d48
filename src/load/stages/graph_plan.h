#pragma once

#include "load/stages/samples.h"
#include "simulation/mesh/mesh_cache.h"
#include "simulation/mesh/values.h"

namespace shardsmith {

constexpr std::string_view kMaskPrefix = "boundary/";

/// Which tensors a batch of graphs has. It follows from the rows and the options alone, so every
/// batch has the same on every rank.
struct GraphPlan {
  struct Global {
    std::string name;
    /// What finds its node.
    std::string path;
    /// Whether the user named it, so that a sample may not lack it.
    bool is_named;
    /// That of the first sample.
    mesh::PointValue value;
  };

  std::vector<PlannedField> fields;
  bool has_usual_fields = false;
  std::vector<Global> globals;
  std::vector<std::string> axes;
  /// The boundaries that get a mask, sorted.
  std::vector<std::string> boundaries;
  /// How many each graph has, and whether fields have an axis for them.
  int64_t steps = 1;
  bool has_step_axis = false;
  bool has_cell_index = false;
};

/// Throws UsageError for a field that the first sample lacks, or that a graph cannot hold.
GraphPlan plan_graphs(const Dataset& rows, const LoaderOptions& options, const SampleColumn& column,
                      const mesh::MeshCache& cache, Warnings& warnings);

/// The shape that a global has for one graph and step: none for a single number.
inline Shape global_shape(const StoredNode& node) {
  return volume(node.shape) == 1 ? Shape() : node.shape;
}

}  // namespace shardsmith
