#pragma once

// The tasks of add_columns. Each stages the new columns of one shard, and has that shard's number.

#include "edit/edit.h"

namespace shardsmith {

/// What a worker needs to know. It lies in the work folder.
struct ColumnPlan {
  /// Tells this work from any other.
  std::string id;
  /// Those that the function is given.
  std::vector<std::string> inputs;
  int64_t batch_size = 0;
  /// If the columns were added before: their names. Only rows that have none of them are computed.
  std::vector<std::string> filled;

  static std::optional<ColumnPlan> read(const WorkFolder& work);
  void write(const WorkFolder& work) const;
};

/// Gives the new columns for some rows of a shard, which ascend and count from its first.
using ColumnSource = std::function<std::shared_ptr<arrow::Table>(std::span<const int64_t>)>;

/// Calls the function on the plan's inputs.
ColumnSource computed_columns(const Draft& draft, const ColumnPlan& plan, size_t shard,
                              const BatchFunction& function);

/// The columns as a pack would store them, and ready for the nulls of rows that are appended later.
/// Throws UsageError.
SchemaPtr side_schema(const SchemaPtr& given);

/// Whether an edit has added these columns before. Throws UsageError if it has added just some,
/// or if the dataset has one of them otherwise.
bool were_added(const Draft& draft, const std::vector<std::string>& names);

/// The receipt's tallies: the rows that have a value, and those of them that had none before.
constexpr const char* kFilledRows = "filled";
constexpr const char* kNewRows = "new";

/// Its files have all the shard's rows. It has none if there was nothing to fill, or if the columns
/// turned out to have been added before, which its schema then shows. `on_rows` hears of progress.
Receipt run_column_task(const Draft& draft, const ColumnPlan& plan, size_t shard,
                        const ColumnSource& source, const std::function<void(int64_t)>& on_rows);

}  // namespace shardsmith
