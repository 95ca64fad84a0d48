#include "simulation/piece.h"

#include <numeric>

#include "simulation/sample_state.h"

namespace shardsmith {

Piece piece_of_tree(cgns::Tree tree) {
  Steps steps = find_steps(tree);
  return {.nodes = std::move(tree), .steps = std::move(steps), .is_file = true};
}

Piece piece_at(double time, cgns::Tree tree) {
  std::vector<int32_t> all(tree.size());
  std::iota(all.begin(), all.end(), 0);
  return {.nodes = std::move(tree), .steps = {.times = {time}, .nodes = {std::move(all)}}};
}

Piece piece_of_sample(const Sample& sample) {
  const StoredSample& stored = sample.state().stored;
  return {.nodes = nodes_of(sample),
          .steps = {.times = stored.times, .nodes = stored.steps},
          .whole = stored.whole};
}

}  // namespace shardsmith
