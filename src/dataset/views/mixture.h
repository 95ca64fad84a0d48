#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/permutation.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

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

  /// How many items a source gives, over all its passes.
  int64_t draws_of(size_t source) const { return ends_[source + 1] - ends_[source]; }
  /// Where an item comes in a pass over its source, or -1 if that pass leaves it out.
  int64_t position_of(Draw draw, int64_t pass) const;

 private:
  int64_t position_among(size_t first, size_t last, size_t source, int64_t place) const;

  std::vector<int64_t> sizes_;
  /// From zero, the running total of the sources' draws.
  std::vector<int64_t> ends_ = {0};
  /// For the last pass over each source, which takes only some of its items.
  std::vector<Permutation> partial_;
};

/// What was asked of mix(), for a loader that mixes windows instead of rows.
struct Mixture {
  std::vector<Dataset> parts;
  MixOptions options;
  /// The source of one of the mix's rows, and its row there.
  std::function<MixPlan::Draw(int64_t)> draw;

  bool has_phases() const { return !options.phases.empty(); }
  std::vector<int64_t> sizes() const;
};

}  // namespace shardsmith
