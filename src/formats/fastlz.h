#pragma once

// LZF, and BloscLZ, which descends from it. Neither has a library that offers single streams.

#include <cstddef>
#include <span>
#include <string_view>

namespace shardsmith {

/// Each returns the size, or SIZE_MAX for damage. `out` is followed by kDecodingSlack spare bytes.
size_t decode_lzf(std::string_view stored, std::span<char> out);
size_t decode_blosclz(std::string_view stored, std::span<char> out);

/// Returns zero if it does not fit.
size_t encode_blosclz(std::string_view plain, std::span<char> out);

}  // namespace shardsmith
