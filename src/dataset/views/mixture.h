#pragma once

#include <cstdint>
#include <vector>

#include "base/permutation.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// What was asked of mix(), for a loader that mixes windows instead of rows.
struct Mixture {
  std::vector<Dataset> parts;
  MixOptions options;
};

/// Interleaves the items of several sources evenly, without a table.
class MixPlan {
 public:
  /// Throws UsageError.
  MixPlan(std::vector<int64_t> sizes, const MixOptions& options);

  int64_t size() const { return ends_.back(); }
  /// How often each source is gone through.
  std::vector<double> repeats() const;

  struct Draw {
    size_t source;
    int64_t item;
  };
  Draw operator()(int64_t position) const;

 private:
  std::vector<int64_t> sizes_;
  /// From zero, the running total of the sources' draws.
  std::vector<int64_t> ends_ = {0};
  /// For the last pass over each source, which takes only some of its items.
  std::vector<Permutation> partial_;
};

}  // namespace shardsmith
