#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/shard_file.h"
#include "pack/work_folder.h"

namespace shardsmith {

/// Cuts one split's rows into staged shards, and those into record batches. Where the cuts fall
/// depends on the rows, not on the batches in which they come.
class ShardWriter {
 public:
  /// Is given each finished file, and must close it.
  using Closer = std::function<void(io::OutputFile)>;

  /// The shards are staged as `<prefix>-<split>-<n>.staged`.
  ShardWriter(const WorkFolder& work, const Settings& settings, std::string prefix,
              std::string split, int threads, Closer closer);

  /// A new schema starts a new shard. `whole` says that the batch is compact and was itself cut by
  /// content, so that it may be written as it is, without a copy.
  void write(const BatchPtr& batch, bool whole);

  std::vector<ShardEntry> finish();

 private:
  std::string staged_name() const;
  int64_t shard_bits_left() const;
  void hold(BatchSlice slice);
  void write_to_file(const BatchPtr& batch);
  void flush();
  void end_shard();

  const WorkFolder& work_;
  const Settings& settings_;
  std::string prefix_;
  std::string split_;
  int threads_;
  Closer closer_;

  SchemaPtr schema_;
  std::unique_ptr<ShardFileWriter> file_;
  int64_t shard_rows_ = 0;
  int64_t shard_tokens_ = 0;
  std::vector<BatchSlice> pending_;
  /// How many of the last of those have one row each.
  size_t single_rows_ = 0;
  int64_t pending_rows_ = 0;
  int64_t pending_bits_ = 0;
  std::vector<ShardEntry> shards_;
};

/// Those under which a ShardWriter starts a new file only for a new schema.
Settings unlimited_shards(std::string format);

}  // namespace shardsmith
