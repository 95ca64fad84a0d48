#pragma once

// What a pack keeps until its commit is finished: the plan, and for each task its staged files and
// then its receipt. A task without a receipt has not happened.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dataset/transaction.h"
#include "pack/planner.h"

namespace shardsmith {

/// What makes two runs the same pack.
struct Plan {
  std::string version;
  std::string recipe;
  /// As in Settings::recorded.
  std::string options;
  std::vector<std::string> inputs;
  std::string root;
  RecordRange range;
  bool overwrites = false;
  /// What Kind::survey gave.
  std::string survey;

  /// What differs, in a few words, or nothing.
  std::string difference(const Plan& other) const;
};

/// All that another process needs to do a planned pack's tasks.
struct Job {
  std::string kind;
  /// With absolute paths. One without a path is a view.
  std::vector<Input> inputs;
  /// See pack_for_workers.
  std::string options;
  std::string working_folder;
  /// Of the files that the inputs stood for.
  std::vector<int64_t> sizes;
  /// Each one's `spans` and `whole`, as the planning found them.
  std::vector<std::pair<std::vector<Span>, std::vector<Span>>> packed;
  std::vector<Task> tasks;
  /// A hash of the above, which the work folder sets.
  std::string id;
};

struct Receipt {
  Task spans;
  /// Null if the task has no rows.
  SchemaPtr schema;
  /// Their paths are names in the work folder.
  std::vector<ShardEntry> shards;
  /// Whether the schema widened after some of the shards were written.
  bool has_narrow_shards = false;
  /// For each column, the file and line at which it got its type.
  std::map<std::string, std::string> type_places;
  std::map<std::string, int64_t> reject_kinds;
  /// Its path is empty if there are no rejects.
  ShardEntry rejects;
  bool synced = true;
  /// Those that the rows name, by the paths that they will have.
  std::vector<BlobEntry> blobs;
  /// The TreeSchema of its samples, if it has any.
  std::string trees;
  Tallies tallies;
};

/// What a recipe has staged for a task beside the rows.
struct TaskFiles {
  std::vector<BlobEntry> blobs;
  std::string trees;
};

class WorkFolder {
 public:
  WorkFolder(const DatasetFolder& folder, int64_t revision, io::Sync sync);

  const std::string& path() const { return path_; }
  std::string file(std::string_view name) const { return io::join(path_, name); }
  /// The same folder for a worker of this job, beside which others may be doing the same task. Its
  /// files get their names only when they are whole.
  WorkFolder shared_as(const std::string& job) const;
  std::string scratch_folder() const { return job_.empty() ? path_ : file(job_); }
  /// A local path that no other thread or process is given, to be renamed into the folder.
  std::string scratch_file() const { return io::scratch_path_for(scratch_folder()); }
  io::OutputFile create(std::string_view name) const;
  void replace(std::string_view name, std::string_view contents) const;
  io::Sync sync() const { return sync_; }

  std::optional<Plan> plan() const;
  /// Throws away whatever is staged.
  void start(const Plan& plan) const;
  void discard() const;

  /// Throws ConflictError if another version wrote it.
  std::optional<Job> job() const;
  void write_job(Job& job) const;

  /// Nothing, unless the task has a receipt and its staged files are whole.
  std::optional<Receipt> receipt(int64_t task) const;
  bool has_receipts() const;
  /// This comes before a task is run again, since that replaces its staged files.
  void remove_receipt(int64_t task) const;
  /// Makes the names of the task's staged files durable too.
  void write_receipt(int64_t task, const Receipt& receipt) const;

  /// Why the last run stopped of its own accord. Its work may then be thrown away unasked, since
  /// the user was told to change something.
  std::optional<std::string> stop_reason() const;
  void set_stop_reason(const std::optional<std::string>& reason) const;

 private:
  bool is_whole(const ShardEntry& staged, bool synced) const;

  std::string path_;
  std::string job_;
  io::Sync sync_;
};

}  // namespace shardsmith
