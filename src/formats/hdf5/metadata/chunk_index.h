#pragma once

#include <memory>
#include <optional>

#include "formats/hdf5/metadata/datatype.h"
#include "formats/hdf5/metadata/layout.h"

namespace shardsmith::hdf5 {

struct ChunkPlace {
  uint64_t address;
  uint64_t bytes;
  /// A set bit says that the filter of that position was not applied.
  uint32_t skipped_filters = 0;
};

/// Any of the indexes of appendix C. It must not outlive the file. Thread-safe.
class ChunkIndex {
 public:
  /// Null if no chunk was written.
  static std::unique_ptr<ChunkIndex> open(const File& file, const Layout& layout,
                                          const Dataspace& space, bool has_filters);
  virtual ~ChunkIndex() = default;

  /// The chunk at a position of the grid, if it was written.
  virtual std::optional<ChunkPlace> find(std::span<const int64_t> position) const = 0;
  virtual uint64_t stored_bytes() const = 0;
};

}  // namespace shardsmith::hdf5
