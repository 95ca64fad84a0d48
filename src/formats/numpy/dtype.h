#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"
#include "formats/numpy/literal.h"

namespace shardsmith {

/// A NumPy type of a fixed size. We never convert values, so it is all that says what bytes mean.
struct Dtype {
  struct Field;

  /// One of NumPy's `biufcSUVMm`. A structured type is 'V'.
  char kind = 'V';
  int64_t bytes = 1;
  bool big_endian = false;
  /// Of a time, such as "[ns]".
  std::string unit;
  std::vector<Field> fields;

  /// What numpy.dtype takes: a code such as "<f4", or a Python literal.
  std::string text() const;
  /// The literal of a .npy header, in which gaps are fields without names. Throws DataError if the
  /// fields overlap.
  std::string npy_text() const;
};

struct Dtype::Field {
  std::string name;
  int64_t offset = 0;
  Dtype type;
  Shape shape;

  int64_t bytes() const { return volume(shape, type.bytes); }
};

/// Both throw DataError, which names a type that is not of a fixed size.
Dtype parse_dtype(std::string_view text);
Dtype dtype_of(const Literal& literal);

}  // namespace shardsmith
