#pragma once

// The rows that a manifest describes.

#include "dataset/catalog.h"
#include "dataset/dataset_folder.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// Reads only manifests, and throws as open() does.
StorePtr open_dataset(const DatasetFolder& folder, const OpenOptions& options);

/// For a writer that holds the lock: these shards of the newest revision, with their added columns.
/// The paths of blobs are as they are stored, unless `finds_blobs`.
Dataset rows_of_shards(const DatasetFolder& folder, const Manifest& manifest,
                       std::vector<ShardEntry> shards, bool finds_blobs);

/// The columns of all parts, which have the same rows, as `schema` has them. Rows are known by the
/// first.
StorePtr aligned_store(std::vector<StorePtr> parts, SchemaPtr schema);

}  // namespace shardsmith
