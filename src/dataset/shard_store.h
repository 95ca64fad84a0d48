#pragma once

#include "dataset/catalog.h"
#include "dataset/row_store.h"

namespace shardsmith {

/// Reads the catalog's shards in place, mapping each when its rows are first asked for.
StorePtr shard_store(Catalog catalog);

/// While one exists, this thread's reads hand over large binary values where they lie in a map,
/// after bringing them into memory, instead of copying them.
class SharingLargeValues {
 public:
  SharingLargeValues();
  SharingLargeValues(const SharingLargeValues&) = delete;
  SharingLargeValues& operator=(const SharingLargeValues&) = delete;
  ~SharingLargeValues();

 private:
  bool before_;
};

}  // namespace shardsmith
