#include "simulation/mesh/step_tree.h"

#include "base/fail.h"
#include "base/text.h"

namespace shardsmith::mesh {

StepTree::StepTree(Sample sample, size_t step) : sample_(std::move(sample)), step_(step) {
  const StoredSample& stored = sample_.state().stored;
  for (const int32_t position : stored.steps.at(step)) {
    const StoredNode& node = stored.nodes[position];
    children_[cgns::parent_path(node.path)].push_back(&node);
  }
}

std::span<const StoredNode* const> StepTree::all_children(const StoredNode* parent) const {
  const auto found = children_.find(parent != nullptr ? std::string_view(parent->path) : "");
  if (found == children_.end()) return {};
  return found->second;
}

std::vector<const StoredNode*> StepTree::children(const StoredNode* parent,
                                                  std::string_view label) const {
  std::vector<const StoredNode*> found;
  for (const StoredNode* child : all_children(parent)) {
    if (child->label == label) found.push_back(child);
  }
  return found;
}

const StoredNode* StepTree::labelled(const StoredNode* parent, std::string_view label) const {
  for (const StoredNode* child : all_children(parent)) {
    if (child->label == label) return child;
  }
  return nullptr;
}

const StoredNode* StepTree::named(const StoredNode* parent, std::string_view name) const {
  for (const StoredNode* child : all_children(parent)) {
    if (name_of(*child) == name) return child;
  }
  return nullptr;
}

std::vector<std::string> StepTree::names(const StoredNode* node) const {
  if (node == nullptr || node->dtype != "|S1") return {};
  return cgns::names_of(
      cgns::held_value(node->dtype, node->shape, sample_.state().bytes_of(*node)));
}

std::string StepTree::text(const StoredNode* node) const {
  const std::vector<std::string> all = names(node);
  return all.empty() ? "" : all[0];
}

Integers StepTree::integers(const StoredNode* node) const {
  if (node == nullptr || node->dtype.empty()) return {};
  if (!is_one_of(node->dtype, {"<i4", "<i8", "<u4", "<u8"})) {
    fail<DataError>("'{}' is {}, where CGNS has integers of 32 or 64 bits", printable(node->path),
                    printable(node->dtype));
  }
  return {sample_.state().bytes_of(*node), node->dtype.ends_with('8')};
}

}  // namespace shardsmith::mesh
