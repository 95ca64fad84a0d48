#pragma once

#include "formats/blosc2/chunk_writer.h"

namespace shardsmith::blosc {

/// The items as a chunk of Blosc 1, which has a shorter header and no runs, and which is all that
/// Zarr's libraries read. The level is positive, and the filter, if there is one, is a shuffle.
BufferPtr encode_first_version(std::string_view items, int64_t item_bytes,
                               const Compression& compression, Scratch& scratch);

}  // namespace shardsmith::blosc
