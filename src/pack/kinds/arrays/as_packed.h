#pragma once

#include "array/converted.h"
#include "shardsmith/pack.h"

namespace shardsmith {

/// An input's array as a pack stores it, and so as it must be compared with the rows of one.
inline Array as_packed(const Array& array, const PackOptions& options) {
  const Array decoded = options.decode ? array.decoded() : array;
  return options.float32 ? as_float32(decoded) : decoded;
}

}  // namespace shardsmith
