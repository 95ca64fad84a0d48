// Changing a dataset without packing it again; docs/editing.md has the details. Each edit commits
// one revision over all splits, or changes nothing. It throws NotFoundError if there is no dataset,
// ConflictError while another writer is at work or a pack is unfinished, UsageError, DataError and
// StorageError. Readers that have the dataset open keep their rows.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "shardsmith/dataset.h"
#include "shardsmith/export.h"
#include "shardsmith/runtime.h"

namespace shardsmith {

/// Rows, or the path of a table in any format that a pack reads. A .txt file has a key on each
/// line.
using EditTable = std::variant<Dataset, std::string>;

struct EditOptions {
  /// The columns by which a table's rows are matched with the dataset's.
  std::vector<std::string> on;
  /// Those that a function is given, or that are taken from a table. Unset means all.
  std::optional<std::vector<std::string>> columns;
  /// For a table in a text file, as for a pack.
  std::optional<std::string> encoding;
  std::optional<std::string> delimiter;
  int threads = 0;
  bool quiet = false;
  ProgressCallback on_progress;
};

struct ComputeOptions : EditOptions {
  int64_t batch_size = 1024;
  /// Tells this function from others. A call goes on from an interrupted one that had the same
  /// name, unless that is empty.
  std::string function_name;
  /// If set, it is given the plan's id and some tasks, and returns once run_column_tasks has done
  /// them, in whatever processes.
  std::function<void(const std::string&, const std::vector<int64_t>&)> executor;
};

struct SHARDSMITH_API EditSummary {
  std::string path;
  std::string action;
  /// The dataset's, afterwards.
  int64_t revision = 0;
  int64_t rows = 0;
  /// False if there was nothing to do.
  bool changed = false;
  /// The rows that got values or were deleted, and how many of them an interrupted call had done.
  int64_t affected = 0;
  int64_t resumed = 0;
  /// The shards, side files and blobs that it wrote, and their size.
  int64_t files = 0;
  int64_t bytes = 0;
  /// The bytes that a vacuum deleted.
  int64_t freed = 0;
  std::vector<std::string> warnings;
  double seconds = 0;

  std::string to_text() const;
  std::string to_json() const;
};

/// Writes the columns into side files, and rewrites no shard. If they were added before, it fills
/// the rows in which they are all null. Without `on`, the table has the rows of the only split.
SHARDSMITH_API EditSummary add_columns(const std::string& path, const EditTable& table,
                                       const EditOptions& options = {});
/// Each shard is a task, so `function` is called on several threads at once.
SHARDSMITH_API EditSummary add_columns(const std::string& path, const BatchFunction& function,
                                       const ComputeOptions& options = {});
/// A worker's part of that. Returns the rows that it computed. Tasks may be run more than once.
SHARDSMITH_API int64_t run_column_tasks(const std::string& path, const BatchFunction& function,
                                        const std::string& plan, std::span<const int64_t> tasks,
                                        const EditOptions& options = {});

/// Rewrites the shards only for a column that lies in them.
SHARDSMITH_API EditSummary drop_columns(const std::string& path,
                                        const std::vector<std::string>& names,
                                        const EditOptions& options = {});

/// Rows whose key the table has get its values, nulls too.
SHARDSMITH_API EditSummary update(const std::string& path, const EditTable& table,
                                  const EditOptions& options);

/// Deletes the rows whose key the table has. Without `on`, all its columns are the key.
SHARDSMITH_API EditSummary delete_rows(const std::string& path, const EditTable& keys,
                                       const EditOptions& options = {});
/// Deletes those for which `test` is true. It is given the `columns`.
SHARDSMITH_API EditSummary delete_rows(const std::string& path, const RowTest& test,
                                       const EditOptions& options = {});

/// Moves added columns into the shards, and joins neighbouring shards that fit into one.
SHARDSMITH_API EditSummary compact(const std::string& path, const EditOptions& options = {});

struct Revision {
  int64_t revision = 0;
  /// "pack", "append", "overwrite", or the name of an edit.
  std::string action;
  int64_t rows = 0;
  /// The rows that it added, changed or deleted, and the columns that it added, changed or dropped.
  int64_t affected = 0;
  std::vector<std::string> columns;
  /// For a restore, the revision that it brought back.
  std::optional<int64_t> restored;
  std::string dataset_hash;
};

/// The revisions that can be opened, from the oldest.
SHARDSMITH_API std::vector<Revision> history(const std::string& path);
SHARDSMITH_API std::string to_text(std::span<const Revision> revisions);
SHARDSMITH_API std::string to_json(std::span<const Revision> revisions);

/// Commits the rows of an earlier revision as the next. It copies no data.
SHARDSMITH_API EditSummary restore(const std::string& path, int64_t revision,
                                   const EditOptions& options = {});

/// Deletes all but the newest `keep` revisions for good, with the files that only they had.
SHARDSMITH_API EditSummary vacuum(const std::string& path, int64_t keep = 1,
                                  const EditOptions& options = {});

}  // namespace shardsmith
