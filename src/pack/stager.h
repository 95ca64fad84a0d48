#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/progress.h"
#include "pack/pipeline.h"
#include "pack/reject_limit.h"
#include "pack/shard_writer.h"

namespace shardsmith {

/// Writes tasks, one after another, as staged files and receipts. A task's files follow from its
/// own records alone. One thread at a time may use it; it syncs files in the background.
class Stager {
 public:
  /// `schema` is that of the rows that the dataset keeps, if any.
  Stager(const WorkFolder& work, const Settings& settings, SchemaPtr schema, bool whole_batches,
         int threads, RejectLimit& limit, ProgressMeter& meter);

  /// Without this, tasks are numbered from zero.
  void start_task(int64_t number) { number_ = number; }

  /// Adds to the current task. Throws DataError if no one schema holds these rows and the earlier.
  void add(const Output& output);
  void end_task(Task spans, TaskFiles files);
  /// Counts in a task that an earlier run staged.
  void reuse_task(Receipt receipt);

  /// Waits until the tasks that have ended are durable.
  void sync() { background_.drain(); }

  const std::vector<Receipt>& receipts() const { return receipts_; }
  /// The one schema that holds all rows so far, or null.
  const SchemaPtr& schema() const { return schema_; }

 private:
  void add_rows(const Rows& rows, const InputFile& input);
  void note_blobs(const arrow::RecordBatch& rows, const InputFile& input);
  void add_rejects(const Output& output);
  void widen_to(const Rows& rows, const InputFile& input);
  void close_later(io::OutputFile file);
  std::string prefix() const;

  const WorkFolder& work_;
  const Settings& settings_;
  SchemaPtr schema_;
  bool whole_batches_;
  int threads_;
  RejectLimit& limit_;
  ProgressMeter& meter_;
  std::vector<Receipt> receipts_;

  Receipt task_;
  int64_t number_ = 0;
  std::map<std::string, ShardWriter> writers_;
  std::optional<io::OutputFile> rejects_;
  Hasher rejects_checksum_;

  // A failure stops it, so no receipt follows a file that could not be synced.
  OrderedQueue background_{{.threads = {1, Threads::kBlockingIo}, .most_jobs = 8}};
};

}  // namespace shardsmith
