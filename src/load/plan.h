#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dataset/views/row_set.h"
#include "load/pool/order.h"
#include "load/schedule.h"
#include "load/stages/stage.h"

namespace shardsmith {

struct Loader::Plan {
  Dataset dataset;
  LoaderOptions options;
  std::unique_ptr<Feed> feed;
  std::vector<std::unique_ptr<Stage>> stages;
  std::vector<RowSet> buckets;
  bool turning_matters;
  /// With a pool, it gives positions in the pool's order.
  Schedule schedule;
  std::unique_ptr<const PoolPlan> pool;
  std::vector<std::string> warnings;

  /// Runs the stages on a turn's items, which it reads unless they are given. Errors name the item.
  Batch finish(Schedule::Turn turn, std::optional<Batch> read) const;
};

/// The pool that the options ask for, or one that makes reading in order quicker, or null. It warns
/// of a loader that will be slow, or will mix badly.
std::unique_ptr<const PoolPlan> choose_pool(const Feed& feed, const Dataset& dataset,
                                            const LoaderOptions& options,
                                            std::vector<std::string>& warnings);

}  // namespace shardsmith
