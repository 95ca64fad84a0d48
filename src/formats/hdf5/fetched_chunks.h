#pragma once

#include <optional>
#include <span>
#include <vector>

#include "formats/hdf5/dataset.h"

namespace shardsmith::hdf5 {

/// Some cells of a dataset whose file is not mapped, all asked for at once.
class FetchedChunks {
 public:
  /// The positions are in C order, and must outlive this.
  FetchedChunks(const Dataset& dataset, std::span<const Shape> positions);

  /// For one of those positions. Nothing if that cell was never written.
  std::optional<StoredChunk> at(const Shape& position) const;

 private:
  std::span<const Shape> positions_;
  std::vector<std::optional<ChunkPlace>> places_;
  std::vector<BufferPtr> bytes_;
};

}  // namespace shardsmith::hdf5
