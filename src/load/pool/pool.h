#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/ordered_queue.h"
#include "load/feed.h"
#include "load/pool/order.h"

namespace shardsmith {

/// The decoded pieces that one rank needs as it goes through an epoch. A piece is decoded once:
/// ahead of its first step if a thread is free, and otherwise by the first batch that wants it.
class Pool {
 public:
  class Held;
  struct Pick {
    std::shared_ptr<Held> piece;
    int64_t index;
  };

  /// It decodes up to `ahead` pieces before their turn. The feed must outlive it and its picks.
  Pool(const Feed& feed, std::shared_ptr<const PoolOrder> order, int threads, int64_t ahead);

  /// Where the items at these positions will be. For one thread, with steps that do not go back.
  std::vector<Pick> plan(int64_t step, std::span<const int64_t> positions);

  /// The batch, with its items. For any thread. Throws as the feed does.
  Batch gather(std::span<const Pick> picks) const;

 private:
  const std::shared_ptr<Held>& hold(const PoolOrder::Piece& piece, int64_t step);

  const Feed& feed_;
  std::shared_ptr<const PoolOrder> order_;
  int threads_;
  int64_t ahead_;
  /// By where they begin in the order's line.
  std::unordered_map<int64_t, std::shared_ptr<Held>> held_;
  /// Those places, by the step from which they are needed no more.
  std::multimap<int64_t, int64_t> expiring_;
  /// The pieces that follow those that are held, by their first steps.
  std::multimap<int64_t, PoolOrder::Piece> upcoming_;
  /// The first steps of those that were taken from there.
  std::deque<int64_t> early_;
  OrderedQueue decoding_;
};

}  // namespace shardsmith
