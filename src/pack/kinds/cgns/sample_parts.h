#pragma once

#include <functional>
#include <string>
#include <vector>

#include "simulation/piece.h"

namespace shardsmith {

struct SamplePart {
  /// About the size of its values.
  int64_t bytes;
  /// What a reject calls it, if the sample has several.
  std::string name;
  /// Called once, on any thread. Throws DataError.
  std::function<Piece()> open;
};

/// All or some of one sample, from a source that finds samples itself.
struct SampleParts {
  std::vector<SamplePart> parts;
  /// If so, the row that comes with these is the sample's. Without one, the sample is given up.
  bool ends = true;
};

}  // namespace shardsmith
