#include "simulation/plaid/dense.h"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "base/text.h"
#include "columns/buffers.h"
#include "columns/cells.h"
#include "simulation/transpose.h"

namespace shardsmith::plaid {

std::optional<std::string> wider_dtype(const std::string& a, const std::string& b) {
  if (a == b) return a;
  const auto is_usual = [](const std::string& dtype) {
    return is_one_of(dtype, {"<i4", "<i8", "<f4", "<f8"});
  };
  if (is_usual(a) && is_usual(b) && a[1] == b[1]) return std::max(a, b);
  return {};
}

std::optional<Dense> dense_at(const arrow::ArrayData& column, int64_t row) {
  if (!is_valid(column, row)) return {};
  Dense dense;
  const arrow::ArrayData* level = &column;
  int64_t start = row;
  int64_t count = 1;
  const auto check_full = [&] {
    for (int64_t i = 0; level->MayHaveNulls() && i < count; ++i) {
      if (!is_valid(*level, start + i)) throw DataError("its values hold a null");
    }
  };
  while (arrow::is_list(level->type->id())) {
    check_full();
    const auto first =
        count > 0 ? elements_at(*level, start) : Run{level->child_data[0].get(), 0, 0};
    for (int64_t i = 1; i < count; ++i) {
      const auto run = elements_at(*level, start + i);
      if (run.length != first.length || run.start != first.start + i * first.length) {
        throw DataError("its lists differ in length");
      }
    }
    dense.shape.push_back(first.length);
    level = first.array;
    start = first.start;
    count *= first.length;
  }
  check_full();
  if (dense.shape.empty()) dense.shape = {1};

  const arrow::Type::type type = level->type->id();
  if (arrow::is_base_binary_like(type)) {
    for (int64_t i = 0; i < count; ++i) dense.strings.emplace_back(bytes_at(*level, start + i));
    return dense;
  }
  if (!arrow::is_integer(type) && !arrow::is_floating(type)) {
    fail<DataError>("its values are {}", level->type->ToString());
  }
  const int width = level->type->byte_width();
  const char whole = arrow::is_signed_integer(type) ? 'i' : 'u';
  dense.dtype =
      fmt::format("{}{}{}", width == 1 ? '|' : '<', arrow::is_floating(type) ? 'f' : whole, width);
  dense.bytes = count == 0 ? allocate<char>(0)
                           : arrow::SliceBuffer(level->buffers[1], (level->offset + start) * width,
                                                count * width);
  return dense;
}

cgns::LazyValue block_of(const Dense& dense, int64_t start, int64_t end) {
  const size_t axis = stacking_axis(dense.shape);
  const int64_t extent = dense.shape[axis];
  if (end == -1) end = extent;
  if (start < 0 || start > end || end > extent) {
    fail<DataError>("its times name the part from {} to {} of {}", start, end, extent);
  }
  if (dense.dtype.empty()) {
    if (axis != 0) throw DataError("it is a table of strings");
    std::string text;
    for (int64_t i = start; i < end; ++i) text += dense.strings[i];
    return cgns::text_value(std::move(text));
  }

  Shape shape = dense.shape;
  shape[axis] = end - start;
  const int64_t items = volume(dense.shape);
  if (items == 0) return cgns::held_value(dense.dtype, shape, dense.bytes);
  const int64_t item_bytes = dense.bytes->size() / items;
  const int64_t rows = axis == 0 ? 1 : shape[0];
  const int64_t unit = dense.bytes->size() / rows / extent;
  return {dense.dtype, shape, [=, all = dense.bytes] {
            const int64_t run = (end - start) * unit;
            BufferPtr block = arrow::SliceBuffer(all, start * unit, run);
            if (rows > 1) {
              block = allocate<char>(rows * run);
              for (int64_t row = 0; run > 0 && row < rows; ++row) {
                std::memcpy(block->mutable_data() + row * run,
                            all->data() + (row * extent + start) * unit, run);
              }
            }
            return transposed(block, shape, item_bytes);
          }};
}

}  // namespace shardsmith::plaid
