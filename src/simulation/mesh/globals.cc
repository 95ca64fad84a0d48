#include "simulation/mesh/globals.h"

#include <unordered_set>

#include "base/text.h"
#include "simulation/field.h"

namespace shardsmith::mesh {
namespace {

bool have_one_value(const StoredNode& a, const StoredNode& b) {
  return a.dtype == b.dtype && a.shape == b.shape &&
         (a.is_in_file() ? a.hash == b.hash : a.data == b.data);
}

}  // namespace

std::vector<const StoredNode*> usual_globals(const Sample& sample) {
  std::unordered_set<std::string_view> states;
  std::unordered_set<std::string_view> seen;
  std::vector<const StoredNode*> globals;
  for (const StoredNode& node : sample.state().stored.nodes) {
    // Deeper down, a state is that of one boundary.
    if (node.label == "ReferenceState_t" && cgns::depth_of(node.path) <= 3)
      states.insert(node.path);
    if (node.label != "DataArray_t" || is_one_of(node.dtype, {"", "|S1"})) continue;
    if ((is_plaid_global(node) || states.contains(cgns::parent_path(node.path))) &&
        seen.insert(node.path).second) {
      globals.push_back(&node);
    }
  }
  return globals;
}

const StoredNode* find_global(const Sample& sample, std::string_view name, size_t step) {
  const StoredSample& stored = sample.state().stored;
  if (name.starts_with('/')) name.remove_prefix(1);
  const auto matches = [&](const StoredNode& node) {
    return !node.dtype.empty() && !name.empty() && ends_like(name, node.path);
  };
  const StoredNode* found = nullptr;
  for (const int32_t position : stored.steps[step]) {
    const StoredNode& node = stored.nodes[position];
    if (!matches(node)) continue;
    if (node.path == name) return &node;
    if (found != nullptr && !have_one_value(*found, node)) fail_ambiguous_name(name, *found, node);
    found = &node;
  }
  if (found != nullptr) return found;
  // PLAID's writers often put a run's parameters into its first step alone.
  for (const StoredNode& node : stored.nodes) {
    if (!matches(node)) continue;
    if (found != nullptr && !have_one_value(*found, node)) return nullptr;
    found = &node;
  }
  return found;
}

}  // namespace shardsmith::mesh
