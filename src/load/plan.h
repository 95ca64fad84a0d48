#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dataset/views/row_set.h"
#include "load/length_groups.h"
#include "load/phase_order.h"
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
  /// With a pool or phases, it gives positions in their order.
  Schedule schedule;
  std::unique_ptr<const PoolPlan> pool;
  std::unique_ptr<const PhaseOrder> phases;
  std::unique_ptr<const LengthGroups> length_groups;
  std::vector<std::string> warnings;

  /// The schedule's turn, with the feed's numbers for its items.
  Schedule::Turn turn_at(int64_t epoch, int64_t step) const;
  /// Runs the stages on a turn's items, which it reads unless they are given. Errors name the item.
  Batch finish(Schedule::Turn turn, std::optional<Batch> read) const;
};

/// The pool that the options ask for, or one that makes reading in order quicker, or null. It warns
/// of a loader that will be slow, or will mix badly.
std::unique_ptr<const PoolPlan> choose_pool(const Feed& feed, const Dataset& dataset,
                                            const LoaderOptions& options,
                                            std::vector<std::string>& warnings);

}  // namespace shardsmith
