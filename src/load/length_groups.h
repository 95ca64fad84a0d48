#pragma once

#include <memory>
#include <vector>

#include "base/cache.h"
#include "load/feed.h"
#include "load/schedule.h"

namespace shardsmith {

/// Makes global batches of items with similar lengths. The items of a run of steps are sorted by
/// length and cut into batches again, which then come in a shuffled order. Thread-safe.
class LengthGroups {
 public:
  /// The feed must outlive it.
  LengthGroups(const Feed& feed, const LoaderOptions& options);

  /// Replaces the items of a rank's turn.
  void regroup(int64_t epoch, int64_t step, Schedule::Turn& turn) const;

 private:
  std::shared_ptr<const std::vector<int64_t>> sorted(int64_t epoch, int64_t first_step,
                                                     int64_t steps) const;

  const Feed& feed_;
  int64_t global_batch_;
  bool shuffles_;
  /// Of all ranks together.
  Schedule schedule_;
  CacheShare runs_;
};

}  // namespace shardsmith
