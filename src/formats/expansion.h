#pragma once

// How much compressed data may claim to hold. A damaged length is refused before it costs memory.
// The variable SHARDSMITH_MAX_EXPANSION raises the limit, for a sound file that passes it.

#include <cstdint>

namespace arrow {
class MemoryPool;
}

namespace shardsmith {

/// Throws DataError if `stored` bytes may not expand to `size`.
void check_expansion(int64_t stored, int64_t size);

/// Memory for Arrow's readers, which fails any one request that a file of this size may not make.
/// It lasts for ever.
arrow::MemoryPool* pool_for_file_of(int64_t stored);

}  // namespace shardsmith
