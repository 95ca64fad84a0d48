#include "columns/cells.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <ranges>

namespace shardsmith {
namespace {

using arrow::ArrayData;
using arrow::Type;

Run checked(const ArrayData& array, int64_t start, int64_t length) {
  if (start < 0 || length < 0 || start > array.length - length) fail_offsets();
  return {&array, start, length};
}

std::string_view checked(const BufferPtr& buffer, int64_t begin, int64_t end) {
  if (begin == end) return "";
  if (begin < 0 || end < begin || !buffer || end > buffer->size()) fail_offsets();
  return {buffer->data_as<char>() + begin, static_cast<size_t>(end - begin)};
}

template <typename Offset>
std::string_view binary_at(const ArrayData& array, int64_t at) {
  const arrow::Buffer& offsets = *array.buffers[1];
  return checked(array.buffers[2], load<Offset>(offsets, at), load<Offset>(offsets, at + 1));
}

// A view is four 32-bit words: the length, and then either up to 12 bytes, or a prefix, the number
// of a buffer and an offset in it.
std::string_view view_at(const ArrayData& array, int64_t at) {
  const arrow::Buffer& views = *array.buffers[1];
  const int64_t length = load<int32_t>(views, 4 * at);
  if (length <= 12) return checked(array.buffers[1], (16 * at) + 4, (16 * at) + 4 + length);
  const size_t buffer = size_t{2} + load<uint32_t>(views, (4 * at) + 2);
  const int64_t offset = load<int32_t>(views, (4 * at) + 3);
  if (buffer >= array.buffers.size()) fail_offsets();
  return checked(array.buffers[buffer], offset, offset + length);
}

template <typename Offset>
Run list_at(const ArrayData& array, int64_t at) {
  const int64_t begin = load<Offset>(*array.buffers[1], at);
  const int64_t end = load<Offset>(*array.buffers[1], at + 1);
  if (begin < 0 || end < begin) fail_offsets();
  return checked(*array.child_data[0], begin, end - begin);
}

template <typename Offset>
Run list_view_at(const ArrayData& array, int64_t at) {
  return checked(*array.child_data[0], load<Offset>(*array.buffers[1], at),
                 load<Offset>(*array.buffers[2], at));
}

Run follow_run_end(const ArrayData& array, int64_t at) {
  const ArrayData& ends = *array.child_data[0];
  const auto runs = std::views::iota(int64_t{0}, ends.length);
  const auto run =
      std::ranges::partition_point(runs, [&](int64_t i) { return integer_at(ends, i) <= at; });
  return checked(*array.child_data[1], run - runs.begin(), 1);
}

}  // namespace

void fail_offsets() { throw DataError("an offset points outside its data"); }

std::string_view bytes_at(const ArrayData& array, int64_t row) {
  const int64_t at = array.offset + row;
  const arrow::DataType& type = *storage_of(array.type);
  if (arrow::is_binary_like(type.id())) return binary_at<int32_t>(array, at);
  if (arrow::is_large_binary_like(type.id())) return binary_at<int64_t>(array, at);
  if (arrow::is_binary_view_like(type.id())) return view_at(array, at);
  const int64_t width = type.byte_width();
  return checked(array.buffers[1], at * width, (at + 1) * width);
}

int64_t integer_at(const ArrayData& array, int64_t row) {
  const arrow::DataType* type = storage_of(array.type).get();
  if (type->id() == Type::DICTIONARY) {
    type = static_cast<const arrow::DictionaryType*>(type)->index_type().get();
  }
  const arrow::Buffer& values = *array.buffers[1];
  const int64_t at = array.offset + row;
  const bool is_unsigned = arrow::is_unsigned_integer(type->id());
  switch (type->byte_width()) {
    case 1:
      return is_unsigned ? int64_t{load<uint8_t>(values, at)} : int64_t{load<int8_t>(values, at)};
    case 2:
      return is_unsigned ? int64_t{load<uint16_t>(values, at)} : int64_t{load<int16_t>(values, at)};
    case 4:
      return is_unsigned ? int64_t{load<uint32_t>(values, at)} : int64_t{load<int32_t>(values, at)};
    default:
      return load<int64_t>(values, at);
  }
}

Run elements_at(const ArrayData& array, int64_t row) {
  const int64_t at = array.offset + row;
  const arrow::DataType& type = *storage_of(array.type);
  switch (type.id()) {
    case Type::FIXED_SIZE_LIST:
      return checked(*array.child_data[0], at * list_size(type), list_size(type));
    case Type::LARGE_LIST:
      return list_at<int64_t>(array, at);
    case Type::LIST_VIEW:
      return list_view_at<int32_t>(array, at);
    case Type::LARGE_LIST_VIEW:
      return list_view_at<int64_t>(array, at);
    default:
      return list_at<int32_t>(array, at);
  }
}

bool is_indirect(const arrow::DataType& type) {
  return type.id() == Type::DICTIONARY || type.id() == Type::RUN_END_ENCODED ||
         arrow::is_union(type.id());
}

Run follow(const ArrayData& array, int64_t row) {
  const int64_t at = array.offset + row;
  const arrow::DataType& type = *storage_of(array.type);
  if (type.id() == Type::RUN_END_ENCODED) return follow_run_end(array, at);
  if (type.id() == Type::DICTIONARY) {
    if (!is_valid(array, row)) return {nullptr, 0, 1};
    return checked(*array.dictionary, integer_at(array, row), 1);
  }
  const auto& children = static_cast<const arrow::UnionType&>(type).child_ids();
  const auto code = load<uint8_t>(*array.buffers[1], at);
  if (code >= children.size() || children[code] < 0) fail_offsets();
  const bool dense = type.id() == Type::DENSE_UNION;
  return checked(*array.child_data[children[code]],
                 dense ? load<int32_t>(*array.buffers[2], at) : at, 1);
}

}  // namespace shardsmith
