#pragma once

#include <cstdint>
#include <vector>

#include "base/hash.h"
#include "base/row_index.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// Which source each position of a mix with phases draws from, without a table.
///
/// That follows from the weights up to the position alone: not from how long its phase lasts, from
/// later phases, or from sources that have had no weight. Saved states rely on it.
class PhasePlan {
 public:
  /// An item counts as `unit` of a phase's length. Throws UsageError.
  PhasePlan(std::vector<int64_t> sizes, const MixOptions& options, int64_t unit = 1);

  int64_t size() const { return index_.rows(); }
  /// How often each source is gone through.
  std::vector<double> repeats() const;

  struct Draw {
    size_t source;
    /// How many items that source has given before.
    int64_t count;
  };
  Draw operator()(int64_t position) const;

  int64_t draws_of(size_t source) const { return draws_[source]; }
  /// How many sources got a weight before this one did.
  int64_t seniority_of(size_t source) const { return seniority_[source]; }

  /// Adds what decides the draws before a position, and returns those draws' sources by seniority.
  std::vector<size_t> add_past(Hasher& hasher, int64_t position) const;

 private:
  struct Phase {
    /// Those with a weight.
    std::vector<size_t> sources;
    /// From zero, the running total of their weights, in units of 2^-32.
    std::vector<int64_t> ends;
    /// How many items each has given in earlier phases.
    std::vector<int64_t> before;
  };

  Phase phase_of(std::vector<double> weights, size_t number) const;
  int64_t later_among(size_t phase, size_t first, size_t last, int64_t count) const;
  void count_draws(size_t phase, size_t first, size_t last, int64_t count);

  std::vector<int64_t> sizes_;
  uint64_t seed_;
  /// None is empty, and no two neighbours have the same weights.
  std::vector<Phase> phases_;
  RowIndex index_;
  std::vector<int64_t> draws_;
  std::vector<int64_t> seniority_;
};

}  // namespace shardsmith
