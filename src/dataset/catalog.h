#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "dataset/manifest.h"
#include "dataset/row_store.h"
#include "io/file_bytes.h"

namespace shardsmith {

/// The shards that some paths name: from a manifest if they are one of our datasets, and otherwise
/// from the files themselves.
struct Catalog {
  /// For messages.
  std::string name;
  std::vector<ShardEntry> shards;
  SchemaPtr schema;
  std::string format;
  std::string version;
  /// What a shard is called in messages, and its bytes.
  std::function<std::string(const ShardEntry&)> name_of;
  std::function<io::FileBytes(const ShardEntry&)> map;
  /// Unset without a manifest.
  BlobFinder find_blob;
  /// As the shards' storage says. Mapped files have one request in flight.
  bool is_remote = false;
  int requests_in_flight = 1;
  /// What shards' paths are relative to, if not the working folder.
  std::string folder;
};

[[noreturn]] void fail_several_splits(const std::string& name,
                                      const std::vector<std::string>& splits);
[[noreturn]] void fail_unknown_split(const std::string& name, const std::string& split,
                                     const std::vector<std::string>& splits);

/// Is given each file's position, schema and rows, on any thread, and returns the schema to use.
using SchemaHook = std::function<SchemaPtr(size_t, const SchemaPtr&, int64_t)>;

/// Reads the files' footers, on all cores, and unifies their schemas. If `slow` is given, it gets a
/// remark on files that are slow to read at random.
Catalog survey_files(std::vector<ShardEntry> shards, const std::string& name,
                     std::vector<std::string>* slow = nullptr, const SchemaHook& hook = nullptr);

/// "a.parquet" or "a.parquet and 2 more"
std::string describe_paths(std::span<const std::string> paths);

}  // namespace shardsmith
