#pragma once

#include "dataset/dataset_folder.h"
#include "shardsmith/inspect.h"

namespace shardsmith {

DatasetInfo describe(const DatasetFolder& folder, const Manifest& manifest);

/// Adds them to the total, and to their splits' counts.
void count_shards(const std::vector<ShardEntry>& shards, DatasetInfo& result);

/// For a person: "array", "sample", or an Arrow type.
std::string column_type_name(const arrow::Field& field);

}  // namespace shardsmith
