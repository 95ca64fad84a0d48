#include "simulation/transpose.h"

#include <algorithm>

#include "array/gather.h"

namespace shardsmith {

BufferPtr transposed(const BufferPtr& values, const Shape& shape, int64_t item_bytes) {
  if (values->size() == 0 || std::ranges::count_if(shape, [](int64_t n) { return n > 1; }) < 2) {
    return values;
  }
  const Shape from = strides_of(shape, item_bytes);
  Nest nest;
  int64_t to = values->size();
  for (size_t axis = shape.size(); axis-- > 0;) {
    to /= shape[axis];
    nest.add({shape[axis], from[axis], to});
  }
  BufferPtr result = allocate<char>(values->size());
  nest.copy(values->data_as<char>(), item_bytes, result->mutable_data_as<char>());
  return result;
}

}  // namespace shardsmith
