#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/cgns/tree.h"

namespace shardsmith {

/// The steps that one tree holds.
struct Steps {
  /// Empty if the tree does not say, and then there is one step.
  std::vector<double> times;
  /// Whether those are only iteration numbers or positions.
  bool counted = false;
  /// For each step, its nodes' positions in the tree. Every node is in some step.
  std::vector<std::vector<int32_t>> nodes;
  /// Why a tree that says that it has several steps was kept as one.
  std::string doubt;
};

/// By the rules in docs/simulations.md.
Steps find_steps(const cgns::Tree& tree);

/// A name with its last number taken out, such as "step_/.cgns" and 12 for "step_012.cgns".
struct NumberedName {
  std::string stem;
  std::optional<double> number;
};
NumberedName split_number(std::string_view name);

}  // namespace shardsmith
