#pragma once

#include <string>

#include "formats/numpy/dtype.h"

namespace shardsmith {

/// Appends items in C order as nested JSON lists. Floats may be NaN or Infinity, as Python writes
/// them. A complex number is a list of two, a time its count, a record an object, and raw bytes
/// hex.
void append_items(std::string& text, const Dtype& dtype, std::span<const int64_t> shape,
                  const char* items);

/// A boolean, an integer or a float; or the magnitude of a complex number.
double real_at(const Dtype& dtype, const char* item);

}  // namespace shardsmith
