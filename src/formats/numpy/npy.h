#pragma once

#include <string>
#include <string_view>

#include "formats/numpy/dtype.h"

namespace shardsmith {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyFile {
  Dtype dtype;
  Shape shape;
  /// In bytes.
  Shape strides;
  /// Within the file.
  std::string_view values;
};

/// Throws DataError.
NpyFile parse_npy(std::string_view file);

/// What comes before values in C order.
std::string npy_header(const Dtype& dtype, const Shape& shape);

}  // namespace shardsmith
