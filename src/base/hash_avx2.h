#pragma once

#include <cstddef>

namespace shardsmith {

/// XXH3_128bits_update. On x86-64, the processor must have AVX2.
void update_xxh3_avx2(void* state, const char* bytes, size_t size);

}  // namespace shardsmith
