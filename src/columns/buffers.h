#pragma once

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include <cstdint>
#include <cstring>
#include <memory>

#include "base/arrow_status.h"
#include "columns/shared_arena.h"

namespace shardsmith {

using DataPtr = std::shared_ptr<arrow::ArrayData>;
using TypePtr = std::shared_ptr<arrow::DataType>;
using FieldPtr = std::shared_ptr<arrow::Field>;
using BufferPtr = std::shared_ptr<arrow::Buffer>;

/// A buffer for `count` values, with arbitrary contents.
template <typename T>
BufferPtr allocate(int64_t count) {
  return unwrap(arrow::AllocateBuffer(count * static_cast<int64_t>(sizeof(T)), buffer_memory()));
}

inline BufferPtr allocate_bits(int64_t count) { return unwrap(arrow::AllocateEmptyBitmap(count)); }

/// Value `index` of a buffer, which need not be aligned: some writers pad badly.
template <typename T>
T load(const arrow::Buffer& buffer, int64_t index) {
  T value;
  std::memcpy(&value, buffer.data() + (index * static_cast<int64_t>(sizeof(T))), sizeof(T));
  return value;
}

/// By the validity bitmap alone, so unions and run-end arrays count as valid.
inline bool is_valid(const arrow::ArrayData& array, int64_t row) {
  if (array.buffers.empty() || !array.buffers[0]) return array.type->id() != arrow::Type::NA;
  return arrow::bit_util::GetBit(array.buffers[0]->data(), array.offset + row);
}

inline const TypePtr& storage_of(const TypePtr& type) {
  if (type->id() != arrow::Type::EXTENSION) return type;
  return storage_of(static_cast<const arrow::ExtensionType&>(*type).storage_type());
}

inline int64_t list_size(const arrow::DataType& type) {
  return static_cast<const arrow::FixedSizeListType&>(type).list_size();
}

/// Lists of every layout, maps included.
inline bool is_list(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::LIST:
    case arrow::Type::LARGE_LIST:
    case arrow::Type::FIXED_SIZE_LIST:
    case arrow::Type::LIST_VIEW:
    case arrow::Type::LARGE_LIST_VIEW:
    case arrow::Type::MAP:
      return true;
    default:
      return false;
  }
}

}  // namespace shardsmith
