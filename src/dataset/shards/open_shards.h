#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/cache.h"
#include "base/fail.h"
#include "base/thread_pool.h"
#include "dataset/catalog.h"
#include "formats/shard_file.h"

namespace shardsmith {

struct OpenShard {
  int64_t first_row;
  std::string name;
  /// As FileBytes::identity.
  std::string identity;
  std::unique_ptr<ShardFile> file;
  /// Where the file has each of the store's columns, or -1.
  std::vector<int> columns;
  bool same_types = true;

  template <typename Action>
  auto naming_errors(const Action& action) const {
    try {
      return action();
    } catch (const DataError& error) {
      fail<DataError>("{} cannot be read: {}", name, error.what());
    }
  }
};
using ShardPtr = std::shared_ptr<const OpenShard>;

/// Consecutive rows of one group of a shard, counted from the group's first.
struct GroupRows {
  const OpenShard* shard;
  size_t group;
  int64_t start;
  int64_t length;
  /// The group's columns, once they have been found to lie in a map as they are.
  const std::vector<DataPtr>* in_place = nullptr;
  /// Otherwise, where its rows are staged.
  int64_t position = 0;

  void find_in_place() {
    if (shard->same_types)
      in_place = shard->naming_errors([&] { return shard->file->in_place(group); });
  }
  /// Of rows in place. It has no array if the shard lacks the column.
  Run run_of(int column) const {
    const int own = shard->columns[column];
    return {own < 0 ? nullptr : (*in_place)[own].get(), start, length};
  }
};

/// Reads what the first use of these rows' groups needs, for every step-th of them, and then finds
/// those that lie in place.
void read_indexes(std::span<GroupRows> rows, std::span<const int> columns, io::MappedReads& reads);

/// A catalog's shards, each opened when its rows are first asked for and then cached. Thread-safe.
class OpenShards {
 public:
  explicit OpenShards(Catalog catalog);

  const Catalog& catalog() const { return catalog_; }
  const RowIndex& index() const { return index_; }
  ShardPtr get(size_t number) const;

  /// For jobs that read shards, and are worth this many threads if they only compute.
  Threads threads_for(int64_t worth, const ReadContext& context) const;

  /// Cuts the ranges where groups end, and gives them in order, in one call or a few. Their shards
  /// stay open for the call.
  void locate(std::span<const RowRange> ranges, const ReadContext& context,
              const std::function<void(std::vector<GroupRows>&)>& use) const;

 private:
  ShardPtr open_shard(size_t number) const;

  Catalog catalog_;
  RowIndex index_;
  CacheShare open_;
};

}  // namespace shardsmith
