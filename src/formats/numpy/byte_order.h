#pragma once

// Nothing here needs alignment, and `from` and `to` may be the same memory.

#include <span>

#include "formats/numpy/dtype.h"

namespace shardsmith {

/// The length of the words whose bytes a dtype's order is about.
int64_t word_bytes(const Dtype& dtype);

/// Reverses the bytes of each of `count` words.
void swap_bytes(const char* from, int64_t count, int64_t width, char* to);
void swap_words(std::span<char> bytes, int64_t width);

bool has_big_endian_part(const Dtype& dtype);
Dtype native_dtype(Dtype dtype);

/// Gives `count` items in native_dtype().
void to_native_order(const Dtype& dtype, const char* from, int64_t count, char* to);

}  // namespace shardsmith
