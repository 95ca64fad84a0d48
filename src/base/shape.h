#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "shardsmith/array.h"

namespace shardsmith {

/// As in NumPy.
constexpr size_t kMostAxes = 64;

/// The product of the extents and `times`. Throws DataError if one is negative, or if the product
/// of those that are not zero is too large for offsets within it to be added safely.
int64_t volume(std::span<const int64_t> extents, int64_t times = 1);

inline int64_t divide_up(int64_t count, int64_t size) {
  return count == 0 ? 0 : ((count - 1) / size) + 1;
}

/// How many cells cover each axis.
Shape grid_of(const Shape& extents, const Shape& cell);

/// For C order.
Shape strides_of(const Shape& extents, int64_t item = 1);

/// The position that is the given one in C order, and the other way.
Shape position_of(int64_t number, const Shape& extents);
int64_t number_of(const Shape& position, const Shape& extents);

/// Moves to the next position in C order, and returns false after the last.
inline bool next_position(std::span<int64_t> position, std::span<const int64_t> extents) {
  for (size_t axis = position.size(); axis-- > 0; position[axis] = 0) {
    if (++position[axis] < extents[axis]) return true;
  }
  return false;
}

/// As Python prints a tuple: "(3, 4)", "(3,)".
std::string shape_text(const Shape& shape);

}  // namespace shardsmith
