#include "dataset/arrays/boxes.h"

#include <algorithm>

#include "dataset/arrays/numbers.h"
#include "io/storage.h"

namespace shardsmith {

ArrayBox ArrayBox::whole(Array array) {
  Box box{Shape(array.shape().size()), array.shape()};
  return {std::move(array), std::move(box)};
}

void ArrayBox::read(const Box& part, std::span<char> out, int threads) const {
  Box within = box;
  for (size_t axis = 0; axis < part.shape.size(); ++axis) {
    within.start[axis + int{drops_first}] += part.start[axis];
    within.shape[axis + int{drops_first}] = part.shape[axis];
  }
  array.store().read_key(box_key(within.start, within.shape), out, threads);
  to_native_order(dtype(), out);
}

Box cell_at(int64_t number, const Shape& shape, const Shape& cell) {
  Box box{position_of(number, grid_of(shape, cell)), cell};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    box.start[axis] *= cell[axis];
    box.shape[axis] = std::min(cell[axis], shape[axis] - box.start[axis]);
  }
  return box;
}

Shape scan_cell(const ArrayStore& array) {
  constexpr int64_t kLeastBytes = 4 << 20;
  constexpr int64_t kMostBytes = 128 << 20;
  Shape cell = array.chunks.empty() ? Shape(array.shape.size(), 1) : array.chunks;
  const auto extent = [&](size_t axis) { return std::max<int64_t>(array.shape[axis], 1); };
  const auto bytes = [&] { return volume(cell, array.dtype.bytes); };
  for (size_t axis = 0; axis < cell.size(); ++axis) cell[axis] = std::min(cell[axis], extent(axis));
  for (size_t axis = cell.size(); axis-- > 0 && bytes() > 0;) {
    cell[axis] = std::min(cell[axis] * std::max<int64_t>(kLeastBytes / bytes(), 1), extent(axis));
  }
  for (int64_t& side : cell) {
    while (side > 1 && bytes() > kMostBytes) side = divide_up(side, 2);
  }
  return cell;
}

Threads threads_for(const Array& array, int threads) {
  const io::Capabilities& storage = io::capabilities(array.store().path);
  return storage.is_remote ? Threads(storage.requests_in_flight, Threads::kBlockingIo)
                           : Threads(threads);
}

}  // namespace shardsmith
