#pragma once

#include <span>
#include <vector>

#include "base/warnings.h"
#include "pack/work_folder.h"

namespace shardsmith {

/// All that the next version of a dataset is made from.
struct Staged {
  const DatasetFolder& folder;
  const WorkFolder& work;
  const Plan& plan;
  /// The current version, if there is one.
  const Manifest* base;
  std::span<const InputEntry> inputs;
  std::span<const Receipt> receipts;
  SchemaPtr schema;
  /// Shards lie directly in the folder, numbered by their place in the input.
  bool flat;
  int threads;
  Warnings& warnings;
};

/// Rewrites the shards that lack the one schema, joins the rejects, numbers the new shards, and
/// returns the manifest to commit. It changes nothing outside the work folder.
Manifest settle(const Staged& staged);

/// Throws ConflictError if the folder has a file that is not the dataset's, under a name that a
/// commit might need. Asking first spares a long pack a late refusal.
void check_room(const DatasetFolder& folder, const Manifest* base, std::string_view format,
                std::span<const std::string> shard_folders);

}  // namespace shardsmith
