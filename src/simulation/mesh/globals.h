#pragma once

// Values that hold for a whole sample, such as a Mach number.

#include <string>
#include <vector>

#include "simulation/mesh/step_tree.h"

namespace shardsmith::mesh {

/// Whether it is one of those that PLAID keeps in a base called Global.
inline bool is_plaid_global(const StoredNode& node) {
  return cgns::parent_path(node.path) == "Global" && node.label == "DataArray_t" &&
         !node.dtype.empty();
}

/// The numbers in that base and in reference states, each path once.
std::vector<const StoredNode*> usual_globals(const Sample& sample);

/// The node that a name stands for in a step or, if that lacks it, in all the steps that have one.
/// Null if there is none. Throws UsageError if there are several with different values.
const StoredNode* find_global(const Sample& sample, std::string_view name, size_t step);

}  // namespace shardsmith::mesh
