#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/shape.h"

namespace shardsmith::hdf5 {

struct StoredChunk {
  std::string_view bytes;
  /// A set bit says that the filter of that position was not applied.
  uint32_t skipped_filters = 0;
};

/// The version 1 B-tree that indexes a dataset's chunks unless its writer asked for the latest
/// format. libhdf5 1.10 can say where a chunk lies only by walking all before it. Thread-safe.
class ChunkTree {
 public:
  /// `file` starts at the superblock, and has addresses and lengths of 8 bytes. Returns nothing if
  /// the dataset whose header lies at this address has another kind of index.
  static std::optional<ChunkTree> find(std::string_view file, uint64_t header);

  /// The chunk whose first item is `origin`, if it was written. Throws DataError.
  std::optional<StoredChunk> chunk_at(const Shape& origin) const;

 private:
  ChunkTree(std::string_view file, uint64_t root) : file_(file), root_(root) {}

  std::string_view file_;
  uint64_t root_;
};

}  // namespace shardsmith::hdf5
