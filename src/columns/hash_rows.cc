#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>

#include <array>

#include "base/hash.h"
#include "columns/batch.h"
#include "columns/cells.h"

namespace shardsmith {
namespace {

using arrow::ArrayData;
using arrow::Type;

constexpr uint64_t kNull = 0;

uint64_t mix(uint64_t first, uint64_t second) {
  const std::array both = {first, second};
  return hash64(bytes_of(std::span(both).subspan(0)));
}

uint64_t hash_value(const ArrayData& array, int64_t row);

uint64_t hash_list(const Run& elements) {
  const auto& [array, start, count] = elements;
  const arrow::DataType& type = *storage_of(array->type);
  const bool dense =
      count > 0 && arrow::is_numeric(type.id()) &&
      (!array->buffers[0] || arrow::internal::CountSetBits(array->buffers[0]->data(),
                                                           array->offset + start, count) == count);
  if (dense) {
    const auto bytes = static_cast<size_t>(count * type.byte_width());
    return hash64(
        {array->buffers[1]->data_as<char>() + ((array->offset + start) * type.byte_width()), bytes},
        type.id());
  }
  uint64_t hash = mix(1, count);
  for (int64_t i = 0; i < count; ++i) hash = mix(hash, hash_value(*array, start + i));
  return hash;
}

// Fields are summed, so that their order does not matter.
uint64_t hash_field(uint64_t name, const ArrayData& array, int64_t row) {
  const uint64_t value = hash_value(array, row);
  return value == kNull ? 0 : mix(name, value);
}

uint64_t hash_value(const ArrayData& array, int64_t row) {
  const arrow::DataType& type = *storage_of(array.type);
  if (type.id() == Type::NA || !is_valid(array, row)) return kNull;
  if (is_indirect(type)) {
    const Run value = follow(array, row);
    return hash_value(*value.array, value.start);
  }
  if (is_list(type)) return hash_list(elements_at(array, row));
  if (type.id() == Type::BOOL) {
    return arrow::bit_util::GetBit(array.buffers[1]->data(), array.offset + row) ? 2 : 3;
  }
  if (type.id() != Type::STRUCT) return hash64(bytes_at(array, row));
  uint64_t hash = 4;
  for (int i = 0; i < type.num_fields(); ++i) {
    hash += hash_field(hash64(type.field(i)->name()), *array.child_data[i], array.offset + row);
  }
  return hash;
}

}  // namespace

std::vector<uint64_t> hash_rows(const arrow::RecordBatch& batch) {
  std::vector<uint64_t> hashes(batch.num_rows());
  for (int i = 0; i < batch.num_columns(); ++i) {
    const uint64_t name = hash64(batch.column_name(i));
    const ArrayData& column = *batch.column_data()[i];
    for (int64_t row = 0; row < std::ssize(hashes); ++row) {
      hashes[row] += hash_field(name, column, row);
    }
  }
  return hashes;
}

}  // namespace shardsmith
