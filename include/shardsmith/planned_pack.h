// A pack whose tasks run in many processes, on storage that they share.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardsmith/dataset.h"
#include "shardsmith/pack.h"

namespace shardsmith {

struct WorkerOptions {
  int threads = 0;
  /// Needed only if the planned one did not come from a file.
  std::optional<Tokenizer> tokenizer;
  /// Whether tasks that rejected rows count as not done.
  bool redo_rejects = false;
  /// For the commit, in place of the plan's.
  std::optional<std::string> max_rejects;
  bool quiet = false;
  ProgressCallback on_progress;
  /// The datasets whose batches() were among the inputs, in order. Not needed where each of those
  /// inputs had its `view_steps`.
  std::vector<Dataset> views;
};

/// What a pack with `plan_only` has left in a folder. A task may be run any number of times, also
/// at once; the dataset is the same as from one process. For one thread at a time.
class SHARDSMITH_API PlannedPack {
 public:
  /// A dataset without a plan has no tasks. Throws NotFoundError if there is neither, and
  /// ConflictError if this version of shardsmith, or the inputs, are not those of the plan.
  explicit PlannedPack(const std::string& folder, const WorkerOptions& options = {});
  PlannedPack(PlannedPack&&) noexcept;
  ~PlannedPack();

  int64_t tasks() const;
  /// Tells this plan from any other.
  std::string id() const;
  /// Whether the folder still holds this plan.
  bool is_current() const;

  /// The tasks of one of several workers, which is counted from zero. Throws UsageError.
  std::vector<int64_t> share(int64_t worker, int64_t workers) const;

  /// Runs those of these tasks that are not done. Inputs are read forwards, so calls are fastest
  /// in ascending order. The result has the counts of this call alone. Throws as a pack does.
  PackSummary run(std::span<const int64_t> tasks);

  /// Throws ConflictError, changing nothing, while any task is left.
  PackSummary commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardsmith
