// A sample arrives in pieces, each of one or more steps, so that it need not fit in memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/hash.h"
#include "formats/cgns/tree.h"
#include "shardsmith/sample.h"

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

struct Piece {
  /// Unless it is `whole`, a path may come once for each of its values.
  cgns::Tree nodes;
  Steps steps;
  bool whole = true;
  bool is_file = false;
  /// The number in its file's name, which is its time if the files state none.
  std::optional<double> number;
  /// For each node, if its maker has hashed the values already.
  std::vector<Digest> hashes;
  /// For each node, if values were stored with a hash; zeros for one that was not.
  std::vector<Digest> expected;
};

/// Finds the steps in a file's tree.
Piece piece_of_tree(cgns::Tree tree);
/// A tree that is one step, whatever it says itself.
Piece piece_at(double time, cgns::Tree tree);
Piece piece_of_sample(const Sample& sample);

}  // namespace shardsmith
