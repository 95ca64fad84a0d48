#pragma once

// The parts of Sample::field, which the loader needs too.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "simulation/sample_state.h"

namespace shardsmith {

/// Whether the pattern is the path's last parts, with `*` for any text within a name.
bool ends_like(std::string_view pattern, std::string_view path);

/// The names of a vector's components, as far as they exist: VelocityX, Velocity_x or Velocity_0,
/// and those that follow it.
std::vector<std::string> component_names(std::string_view name,
                                         const std::function<bool(const std::string&)>& exists);

/// Throws UsageError for a name that matches both nodes.
[[noreturn]] void fail_ambiguous_name(std::string_view name, const StoredNode& one,
                                      const StoredNode& other);

/// For each step, the one node that matches, or null. Throws as Sample::field does.
std::vector<const StoredNode*> find_field(const Sample& sample, const std::string& path,
                                          std::span<const size_t> steps);

/// Asks the disk for fields' values, if they may be cold: at these points, or else whole. `nodes`
/// has each field's nodes for the steps in turn.
void read_fields_ahead(const Sample& sample, std::span<const StoredNode* const> nodes,
                       std::span<const size_t> steps, const std::vector<int64_t>* points);

struct PointAxis {
  /// Unset if every item is a point, in Fortran order.
  std::optional<size_t> axis;
  int64_t points;
};

/// In an unstructured zone, the first axis that is as long as it has vertices, or else cells.
PointAxis point_axis(const Sample& sample, const StoredNode& node, size_t step);

/// Throws RangeError.
NodeValue at_points(const Sample& sample, const StoredNode& node, const PointAxis& axis,
                    std::vector<int64_t> points);

}  // namespace shardsmith
