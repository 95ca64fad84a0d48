#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/cache.h"
#include "load/pool/units.h"

namespace shardsmith {

/// An epoch's order with a pool. Thread-safe.
///
/// The units are shuffled and laid end to end, and that line is cut into strands. A piece is what a
/// unit and a strand share, and a strand gives one piece after another, each in a shuffled order.
/// So the pool holds one piece for each strand. The global batch is cut into lanes, and each lane
/// takes turns among strands of its own, so a rank decodes only the strands of its lanes.
class PoolOrder {
 public:
  /// Without a seed, and with one strand, the items stay in order. The units must outlive it.
  PoolOrder(const Units& units, int64_t strands, int64_t global_batch,
            std::optional<uint64_t> seed);

  struct Piece {
    /// In the line.
    RowRange items;
    size_t strand;
  };
  struct Place {
    Piece piece;
    int64_t index;
  };
  /// Of the item at this position of the epoch.
  Place find(int64_t position) const;
  int64_t item_at(int64_t position) const;
  std::vector<int64_t> items_of(const Piece& piece) const;

  /// The next of its strand.
  std::optional<Piece> after(const Piece& piece) const;
  /// No step outside these has one of its items.
  RowRange steps_of(const Piece& piece) const;

 private:
  Piece piece_at(size_t strand, int64_t at) const;

  const Units& units_;
  std::optional<uint64_t> seed_;
  std::vector<uint32_t> shuffled_;
  /// Of the line, by units and by strands.
  RowIndex by_unit_;
  RowIndex by_strand_;
  /// Each lane's slots in the global batch, and its strands.
  RowIndex slots_;
  RowIndex strands_;
};

/// What all epochs of a loader with a pool share. Thread-safe.
struct PoolPlan {
  /// Without `shuffles`, the pool only saves decoding a page again for each batch.
  PoolPlan(Units all, int64_t pool_bytes, int64_t batch, bool shuffles);

  /// For the seed of an epoch.
  std::shared_ptr<const PoolOrder> order(uint64_t seed) const;

  Units units;
  int64_t unit_bytes;
  int64_t strands;
  int64_t global_batch;
  bool is_shuffled;
  CacheShare orders;
};

}  // namespace shardsmith
