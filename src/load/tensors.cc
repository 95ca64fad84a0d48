#include "load/tensors.h"

#include <arrow/buffer.h>
#include <fmt/ranges.h>

#include "base/fail.h"
#include "base/shape.h"
#include "base/text.h"
#include "columns/buffers.h"
#include "formats/numpy/dtype.h"

namespace shardsmith {

BatchTensor make_tensor(std::string name, std::string dtype, Shape shape) {
  BufferPtr bytes = allocate<char>(volume(shape, parse_dtype(dtype).bytes));
  return {std::move(name), std::move(dtype), std::move(shape), std::move(bytes)};
}

std::span<std::byte> room_in(BatchTensor& tensor, size_t i, size_t count, const std::string& dtype,
                             const Shape& shape) {
  Shape stacked = shape;
  stacked.insert(stacked.begin(), static_cast<int64_t>(count));
  if (!tensor.bytes) tensor = make_tensor(tensor.name, dtype, stacked);
  if (dtype != tensor.dtype || stacked != tensor.shape) {
    fail<DataError>("its '{}' gives {} of shape ({}), and the batch's first {} of shape ({})",
                    printable(tensor.name), dtype, fmt::join(shape, ", "), tensor.dtype,
                    fmt::join(std::span(tensor.shape).subspan(1), ", "));
  }
  const size_t bytes = tensor.bytes->size() / count;
  return {tensor.bytes->mutable_data_as<std::byte>() + (i * bytes), bytes};
}

}  // namespace shardsmith
