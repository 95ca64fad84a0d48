#pragma once

// A decoder for LZ4 blocks of rows that end with padding, as Blosc2 blocks at a chunk's edge have.
// It is right for any block, but on others liblz4 is the faster.

#include <cstdint>
#include <span>
#include <string_view>

namespace shardsmith {

/// Whether the block starts with sequences of one length, or with long literals, as such rows give.
bool has_lz4_rows(std::string_view stored);

/// Decodes at least `needed` bytes, or the whole block if that is all of `out`. Returns how many,
/// or -1 if the block is damaged or gives more than fits. `out` is followed by kDecodingSlack spare
/// bytes. It allocates nothing, and its time is linear in the two sizes.
int64_t decode_lz4_rows(std::string_view stored, std::span<char> out, int64_t needed);

}  // namespace shardsmith
