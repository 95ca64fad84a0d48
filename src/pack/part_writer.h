#pragma once

#include "pack/shard_writer.h"

namespace shardsmith {

/// Stages rows as one file, or as one for each run of batches that have the same schema.
class PartWriter {
 public:
  /// No other writer of the work folder has this name.
  PartWriter(const WorkFolder& work, const std::string& format, const std::string& name);

  /// With `is_compact`, a large batch is written as it is.
  void write(const BatchPtr& rows, bool is_compact = false);
  std::vector<ShardEntry> finish() { return writer_.finish(); }
  /// How many rows have a value in any column.
  int64_t filled() const { return filled_; }

 private:
  Settings settings_;
  ShardWriter writer_;
  int64_t filled_ = 0;
};

bool has_value(const arrow::RecordBatch& rows, int64_t row);

}  // namespace shardsmith
