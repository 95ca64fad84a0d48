#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dataset/dataset_folder.h"
#include "dataset/open_shards.h"

namespace shardsmith {

struct RowRange {
  int64_t begin;
  int64_t end;
};

/// The rows of one split of one version of a dataset. Thread-safe.
class RowStore {
 public:
  RowStore(DatasetFolder folder, Manifest manifest, const std::string& split);

  const SchemaPtr& schema() const { return manifest_.schema; }
  int64_t size() const { return starts_.back(); }

  /// For each column, copies of the ranges' rows in order, in one array or more.
  std::vector<std::vector<DataPtr>> read(std::span<const RowRange> ranges,
                                         std::span<const int> columns) const;

 private:
  class Reading;
  OpenShards::File open_shard(size_t shard) const;

  DatasetFolder folder_;
  Manifest manifest_;
  /// Each shard's first row, and lastly the number of rows.
  std::vector<int64_t> starts_ = {0};
  OpenShards open_;
};

}  // namespace shardsmith
