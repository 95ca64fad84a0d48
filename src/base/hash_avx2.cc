// The build compiles this file for AVX2 on x86-64, where it hashes twice as fast as with SSE2.

#include "base/hash_avx2.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace shardsmith {

void update_xxh3_avx2(void* state, const char* bytes, size_t size) {
  XXH3_128bits_update(static_cast<XXH3_state_t*>(state), bytes, size);
}

}  // namespace shardsmith
