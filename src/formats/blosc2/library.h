#pragma once

// All that we ask of C-Blosc2. It compresses nothing for us, since it obeys BLOSC_* variables.

#include <cstdint>
#include <span>
#include <string_view>

namespace shardsmith::blosc {

/// Decodes a whole chunk, or one block of it. `frame` may be empty. Throws DataError.
void decode_with_library(std::string_view chunk, std::string_view frame, int64_t start,
                         std::span<char> out);

void shuffle_bytes(std::span<const char> plain, int item_bytes, char* out);
void shuffle_bits(std::span<const char> plain, int item_bytes, char* out);

}  // namespace shardsmith::blosc
