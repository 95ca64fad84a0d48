#pragma once

// Arithmetic on items of any real type, in either byte order, with NumPy's results.

#include <string_view>

#include "formats/numpy/numbers.h"

namespace shardsmith::zarr {

/// Whether cast_items and the functions below take it. A time counts as an integer.
bool is_real(const Dtype& dtype);

/// Each item becomes item / scale + offset.
void unscale_items(std::string_view items, const Dtype& from, double scale, double offset,
                   const Dtype& to, char* out);

/// Each item becomes the sum of those up to it.
void accumulate_items(std::string_view items, const Dtype& from, const Dtype& to, char* out);

}  // namespace shardsmith::zarr
