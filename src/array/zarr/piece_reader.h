#pragma once

#include <vector>

#include "array/selection.h"
#include "formats/zarr/chunk_files.h"

namespace shardsmith {

/// Reads a selection that touches the chunks at these positions, which are in C order.
void read_zarr_piece(const zarr::Metadata& array, const zarr::ChunkFiles& files,
                     const Selection& piece, const std::vector<Shape>& positions, char* out,
                     int threads);

}  // namespace shardsmith
