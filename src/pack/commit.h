#pragma once

#include <span>

#include "base/warnings.h"
#include "pack/work_folder.h"

namespace shardsmith {

/// All that the next version of a dataset is made from.
struct Staged {
  const DatasetFolder& folder;
  const WorkFolder& work;
  const Settings& settings;
  bool overwrites;
  /// The current version, if there is one.
  const Manifest* base;
  std::span<const InputEntry> inputs;
  std::span<const Receipt> receipts;
  SchemaPtr schema;
  int threads;
  Warnings& warnings;
};

/// Damage must not be given a fresh checksum. Throws DataError.
void check_undamaged(const std::string& path, const std::string& checksum);

/// Rewrites the shards that lack the one schema, and returns a transaction of all that the tasks
/// made. It changes nothing outside the work folder.
Transaction settle(const Staged& staged);

}  // namespace shardsmith
