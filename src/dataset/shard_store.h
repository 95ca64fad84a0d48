#pragma once

#include "dataset/catalog.h"
#include "dataset/row_store.h"

namespace shardsmith {

/// Reads the catalog's shards in place, mapping each when its rows are first asked for.
StorePtr shard_store(Catalog catalog);

}  // namespace shardsmith
