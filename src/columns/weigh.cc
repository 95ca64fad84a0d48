#include <arrow/type_traits.h>

#include "columns/batch.h"
#include "columns/gather.h"

namespace shardsmith {
namespace {

using arrow::Type;

int64_t weigh_nulls(const TypePtr& stated, int64_t count) {
  const arrow::DataType& type = *storage_of(stated);
  if (arrow::is_fixed_width(type.id())) return count * (1 + type.bit_width());
  int64_t bits = count * 65;
  for (const FieldPtr& field : type.fields()) {
    if (type.id() == Type::FIXED_SIZE_LIST) {
      bits += weigh_nulls(field->type(), count * list_size(type));
    }
    if (!is_list(type)) bits += weigh_nulls(field->type(), count);
  }
  return bits;
}

int64_t weigh_one_by_one(const arrow::DataType& type, const Run& run) {
  const arrow::ArrayData& array = *run.array;
  int64_t bits = 65 * run.length;
  for (int64_t row = run.start; row < run.start + run.length; ++row) {
    if (is_indirect(type)) {
      const Run value = follow(array, row);
      bits += value.array != nullptr ? weigh(value) : weigh_nulls(array.dictionary->type, 1);
    } else if (is_valid(array, row)) {
      bits += is_list(type) ? weigh(elements_at(array, row)) : 8 * std::ssize(bytes_at(array, row));
    }
  }
  return bits;
}

}  // namespace

int64_t weigh(const Run& run) {
  const auto& [array, start, count] = run;
  const arrow::DataType& type = *storage_of(array->type);
  const Type::type id = type.id();
  if (count == 0 || id == Type::NA) return count;
  if (id == Type::STRUCT || id == Type::SPARSE_UNION) {
    int64_t bits = count * (id == Type::STRUCT ? 1 : 8);
    for (const DataPtr& child : array->child_data) {
      bits += weigh({child.get(), array->offset + start, count});
    }
    return bits;
  }
  if (is_indirect(type) || arrow::is_binary_view_like(id) || arrow::is_list_view(id)) {
    return weigh_one_by_one(type, run);
  }
  if (arrow::is_fixed_width(id)) return count * (1 + type.bit_width());

  const int64_t bits = count * (1 + arrow::offset_bit_width(id));
  if (is_list(type)) {
    const Run first = elements_at(*array, start);
    const Run last = elements_at(*array, start + count - 1);
    if (last.start < first.start) fail_offsets();
    return bits + weigh({first.array, first.start, last.start + last.length - first.start});
  }
  const auto offset = [&](int64_t row) -> int64_t {
    const int64_t at = run.array->offset + row;
    const arrow::Buffer& offsets = *run.array->buffers[1];
    return arrow::is_binary_like(id) ? load<int32_t>(offsets, at) : load<int64_t>(offsets, at);
  };
  return bits + (8 * (offset(start + count) - offset(start)));
}

int64_t weigh(const arrow::RecordBatch& batch, int64_t start, int64_t length) {
  int64_t bits = 0;
  for (const DataPtr& column : batch.column_data()) bits += weigh({column.get(), start, length});
  return bits;
}

int64_t gathered_bytes(const Run& run) {
  const arrow::DataType& type = *run.array->type;
  // A dictionary's values are shared, not copied.
  if (type.id() == Type::DICTIONARY) return run.length * type.byte_width();
  return std::clamp<int64_t>(weigh(run) / 8, 0, int64_t{1} << 40);
}

int64_t rows_within(const arrow::RecordBatch& batch, int64_t start, int64_t length, int64_t bits) {
  // Each try weighs only rows not yet counted, so that the search stays linear where weighing is.
  int64_t taken = 0;
  for (int64_t step = length; step > 0;) {
    const int64_t weight = weigh(batch, start + taken, step);
    if (weight <= bits) {
      bits -= weight;
      taken += step;
      step = std::min(step, length - taken);
    } else {
      step /= 2;
    }
  }
  return taken;
}

}  // namespace shardsmith
