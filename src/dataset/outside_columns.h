#pragma once

// Values that other people's files keep outside their columns: in folders' names, and in the
// metadata of pandas.

#include <optional>
#include <vector>

#include "columns/features.h"
#include "dataset/discovery/partitions.h"
#include "dataset/row_store.h"

namespace shardsmith {

struct OutsideValues {
  /// Without the keys that the file has as columns.
  Partition partition;
  std::optional<FrameIndex> index;
};

/// The same rows with a column for each partition field and index that some shard has a value for.
/// `values` has an item for each of the store's shards.
StorePtr with_outside_columns(StorePtr rows, std::vector<OutsideValues> values,
                              const arrow::FieldVector& partition_fields);

}  // namespace shardsmith
