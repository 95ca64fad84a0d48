#pragma once

// Sets of an array's items, and how two such sets pair up when both count in C order.

#include <cstdint>
#include <vector>

#include "base/shape.h"

namespace shardsmith {

/// Ascending indices along an axis. There is at least one.
struct IndexRun {
  int64_t start;
  int64_t step;
  int64_t count;

  int64_t last() const { return start + ((count - 1) * step); }
};

/// Every combination of the indices that each axis has. The runs of an axis ascend.
using Lattice = std::vector<std::vector<IndexRun>>;
/// Lattices of one rank that share no item. If there are several, each is a dense box.
using Region = std::vector<Lattice>;

Lattice whole_lattice(const Shape& shape);
int64_t item_count(const Region& region);

/// Two lattices whose runs pair up one by one, with equal counts.
struct Pairing {
  Lattice place;
  Lattice taken;
  /// For each axis of `place`, that of `taken`, or -1. Any other axis has one index.
  std::vector<int> axes;
};

/// The most runs that pair_up works with, for two regions or for all of an array's.
constexpr int64_t kMostPairedRuns = 1 << 22;

/// Pairs each item of `place` with the one of `taken` that has its number, and `taken` has enough.
/// Regions of one shape give one pairing. Takes the runs that it needs from `allowance`.
std::vector<Pairing> pair_up(const Region& place, const Region& taken, int64_t& allowance);

/// Throws DataError once it is used up.
void spend_runs(int64_t count, int64_t& allowance);

}  // namespace shardsmith
