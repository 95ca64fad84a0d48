#pragma once

// Arithmetic on items of any real type, in either byte order, with NumPy's results.

#include <span>
#include <string_view>

#include "formats/numpy/dtype.h"

namespace shardsmith::zarr {

/// Whether the functions below take it. A time counts as an integer.
bool is_real(const Dtype& dtype);

void cast_items(std::string_view items, const Dtype& from, const Dtype& to, char* out);

/// Each item becomes item / scale + offset.
void unscale_items(std::string_view items, const Dtype& from, double scale, double offset,
                   const Dtype& to, char* out);

/// Each item becomes the sum of those up to it.
void accumulate_items(std::string_view items, const Dtype& from, const Dtype& to, char* out);

/// The length of the words whose bytes a dtype's order is about.
int64_t word_bytes(const Dtype& dtype);
void swap_words(std::span<char> bytes, int64_t width);

}  // namespace shardsmith::zarr
