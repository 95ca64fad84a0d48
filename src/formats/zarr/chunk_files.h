#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/cache.h"
#include "formats/zarr/metadata.h"

namespace shardsmith::zarr {

/// Finds the stored bytes of an array's chunks, in files and shards. The maps and indexes that it
/// meets go into the process's cache. Thread-safe.
class ChunkFiles {
 public:
  /// Both must outlive it.
  ChunkFiles(const Node& node, const Metadata& array);

  struct Found {
    /// Nothing for a chunk that was never written.
    std::vector<std::optional<std::string_view>> chunks;
    std::vector<std::shared_ptr<const void>> owners;
  };
  /// Where there are no maps, the chunks are fetched, many at a time. Throws DataError, and
  /// StorageError, also if a file is absent because the array is no longer there.
  Found find(std::span<const Shape> positions) const;

  bool is_mapped() const { return can_.maps; }
  /// The key of the file that holds a chunk.
  std::string key_of(const Shape& position) const;
  /// Of all its files, or zero if they would have to be asked for one by one.
  int64_t stored_bytes() const;

 private:
  /// A file, or a shard within one.
  struct Holder;
  using HolderPtr = std::shared_ptr<const Holder>;

  int64_t number_at(size_t level, const Shape& position) const;
  HolderPtr holder_at(size_t level, const Shape& position, std::atomic<bool>& lacks_file) const;
  std::optional<io::ByteRange> part_of(const Holder& shard, size_t level,
                                       const Shape& position) const;
  void check_still_there() const;

  const Node& node_;
  const Metadata& array_;
  const io::Capabilities& can_;
  /// For each level: how many chunks a cell has on each axis, and how many cells the array has.
  std::vector<Shape> spans_;
  std::vector<Shape> grids_;
  std::vector<CacheShare> holders_;
};

}  // namespace shardsmith::zarr
