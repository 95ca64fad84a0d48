#pragma once

// Loops over items of any of NumPy's types of real numbers. They need not be aligned.

#include <arrow/util/float16.h>

#include <cstring>
#include <string_view>

#include "formats/numpy/dtype.h"

namespace shardsmith {

/// Bools, integers, and floats of up to 64 bits.
inline bool is_real_number(const Dtype& dtype) {
  return std::string_view("biuf").find(dtype.kind) != std::string_view::npos && dtype.bytes <= 8;
}

/// Calls visit with a zero of the C++ type. A bool is a byte, and a time a signed integer.
template <typename Visit>
void visit_number_type(const Dtype& dtype, const Visit& visit) {
  const auto by_size = [&](auto one, auto two, auto four, auto eight) {
    if (dtype.bytes == 1) return visit(one);
    if (dtype.bytes == 2) return visit(two);
    return dtype.bytes == 4 ? visit(four) : visit(eight);
  };
  if (dtype.kind == 'f') return by_size(float{}, arrow::util::Float16(), float{}, double{});
  if (dtype.kind == 'u' || dtype.kind == 'b')
    return by_size(uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{});
  by_size(int8_t{}, int16_t{}, int32_t{}, int64_t{});
}

template <typename Number>
auto item_at(const char* items, int64_t i) {
  Number value;
  std::memcpy(&value, items + (i * sizeof(Number)), sizeof(Number));
  if constexpr (std::is_arithmetic_v<Number>) {
    return value;
  } else {
    return value.ToFloat();
  }
}

/// NumPy's `astype`, between types that visit_number_type takes, in either byte order. A float that
/// no integer can hold, for which NumPy defines no result, becomes zero.
void cast_items(std::string_view items, const Dtype& from, const Dtype& to, char* out);

}  // namespace shardsmith
