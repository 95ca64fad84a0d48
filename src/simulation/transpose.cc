#include "simulation/transpose.h"

#include <algorithm>
#include <cstring>

namespace shardsmith {
namespace {

template <size_t kItemBytes>
void copy_strided(uint8_t* out, const uint8_t* in, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(out + i * kItemBytes, in + i * stride, kItemBytes);
}

}  // namespace

BufferPtr transposed(const BufferPtr& values, const Shape& shape, int64_t item_bytes) {
  if (values->size() == 0 || std::ranges::count_if(shape, [](int64_t n) { return n > 1; }) < 2) {
    return values;
  }
  Shape strides(shape.size(), item_bytes);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  BufferPtr result = allocate<char>(values->size());
  Shape index(shape.size());
  const uint8_t* in = values->data();
  for (int64_t done = 0; done < values->size(); done += shape[0] * item_bytes) {
    uint8_t* const out = result->mutable_data() + done;
    if (item_bytes == 4) {
      copy_strided<4>(out, in, shape[0], strides[0]);
    } else if (item_bytes == 8) {
      copy_strided<8>(out, in, shape[0], strides[0]);
    } else {
      for (int64_t i = 0; i < shape[0]; ++i) {
        std::memcpy(out + i * item_bytes, in + i * strides[0], item_bytes);
      }
    }
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      if (++index[axis] < shape[axis]) {
        in += strides[axis];
        break;
      }
      in -= strides[axis] * (shape[axis] - 1);
      index[axis] = 0;
    }
  }
  return result;
}

}  // namespace shardsmith
