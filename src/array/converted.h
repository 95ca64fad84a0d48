#pragma once

#include <functional>

#include "array/store.h"

namespace shardsmith {

/// Turns `count` items into those of another dtype, on any thread. Neither side is aligned, and if
/// the items have one size, both may be the same memory.
using Conversion = std::function<void(const char* from, int64_t count, char* to)>;

/// The array with other attributes, whose items are converted as they are read. Without a
/// conversion they keep their bytes.
Array converted(const Array& source, Dtype dtype, Attributes attributes, Conversion conversion);

bool is_converted(const Array& array);

/// With float64 and complex128 rounded to half their size, and any other array as it is. Reading a
/// value that is too large throws DataError.
Array as_float32(const Array& array);

/// For an array of "<f4".
Array as_float64(const Array& array);

}  // namespace shardsmith
