#pragma once

// What every edit does: it takes the lock, stages files in the next revision's work folder, and
// commits them.

#include <optional>
#include <string>
#include <vector>

#include "base/progress.h"
#include "base/thread_pool.h"
#include "dataset/packed_rows.h"
#include "pack/work_folder.h"
#include "shardsmith/edit.h"

namespace shardsmith {

/// In a work folder, it marks work that a later call may go on with.
constexpr std::string_view kEditPlanFile = "edit.json";

/// The newest revision of a dataset, and where its next is staged. Its methods are thread-safe.
struct Draft {
  Draft(const DatasetFolder& place, Manifest newest);

  /// Of all splits, in the order of the manifest. Blobs' paths are as they are stored, unless
  /// found.
  Dataset rows(bool finds_blobs = true) const;
  Dataset rows_of(size_t shard, bool finds_blobs = true) const;
  std::vector<size_t> all_shards() const;
  /// Those that hold any of these rows, which ascend.
  std::vector<size_t> shards_with(std::span<const int64_t> numbers) const;

  /// Whether an append knows a row's file by this column.
  bool tells_files(const std::string& column) const;
  /// Keeps an append from adding the files of these rows again.
  void add_tombstones(const std::vector<int64_t>& numbers, Manifest& next) const;

  DatasetFolder folder;
  Manifest base;
  SchemaPtr schema;
  /// Finds a row of rows() among the shards.
  RowIndex index;
  /// Those that the manifest records.
  Settings settings;
  WorkFolder work;
};

class Edit {
 public:
  /// Finishes any commit that was cut short.
  Edit(std::string action, const std::string& path, const EditOptions& options);
  Edit(const Edit&) = delete;
  Edit& operator=(const Edit&) = delete;
  /// Throws away what it has staged and not committed, unless tasks have been finished.
  ~Edit();

  const std::string& action() const { return action_; }
  const Draft& draft() const { return draft_; }
  Warnings& warnings() { return warnings_; }
  ProgressMeter& meter() { return meter_; }

  /// Clears the work folder, before the first file is staged. Throws ConflictError if it holds an
  /// unfinished pack's work.
  void begin();
  /// Runs the job for each of these shards, on all threads, and shows the progress.
  void for_shards(std::span<const size_t> shards, const std::function<void(size_t)>& job);

  /// Whether any shard has other files than in the draft.
  bool differs(const std::vector<ShardEntry>& revised) const;
  Transaction transaction();
  /// Lists the shards as `revised` has them, where one without rows is gone, and commits.
  EditSummary commit(Transaction& transaction, const std::vector<ShardEntry>& revised,
                     Change change);
  EditSummary unchanged() const;

 private:
  EditSummary summary_of(const Manifest& manifest) const;

  std::string action_;
  ProgressMeter meter_;
  ThreadBudget budget_;
  Warnings warnings_;
  DatasetFolder folder_;
  io::FileLock lock_;
  Draft draft_;
  bool has_staged_ = false;
};

}  // namespace shardsmith
