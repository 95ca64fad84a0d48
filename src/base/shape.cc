#include "base/shape.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"

namespace shardsmith {

int64_t volume(std::span<const int64_t> extents, int64_t times) {
  constexpr int64_t kLargest = int64_t{1} << 60;
  int64_t product = std::max<int64_t>(times, 1);
  bool empty = times == 0;
  for (const int64_t extent : extents) {
    empty = empty || extent == 0;
    if (extent < 0 || __builtin_mul_overflow(product, std::max<int64_t>(extent, 1), &product) ||
        product > kLargest) {
      fail<DataError>("the shape {} is impossible", shape_text({extents.begin(), extents.end()}));
    }
  }
  return empty ? 0 : product;
}

Shape grid_of(const Shape& extents, const Shape& cell) {
  Shape grid(extents.size());
  std::ranges::transform(extents, cell, grid.begin(), divide_up);
  return grid;
}

Shape strides_of(const Shape& extents, int64_t item) {
  Shape strides(extents.size());
  for (size_t axis = extents.size(); axis-- > 0; item *= extents[axis]) strides[axis] = item;
  return strides;
}

Shape position_of(int64_t number, const Shape& extents) {
  Shape position(extents.size());
  for (size_t axis = extents.size(); axis-- > 0; number /= extents[axis]) {
    position[axis] = number % extents[axis];
  }
  return position;
}

int64_t number_of(const Shape& position, const Shape& extents) {
  int64_t number = 0;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    number = (number * extents[axis]) + position[axis];
  }
  return number;
}

std::string shape_text(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace shardsmith
