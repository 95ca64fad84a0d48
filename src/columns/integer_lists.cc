#include "columns/integer_lists.h"

#include <arrow/type_traits.h>

#include <algorithm>

namespace shardsmith {
namespace {

template <typename Signed>
void widen_from(const char* from, bool is_signed, int64_t count, int64_t* __restrict out) {
  const auto copy = [&](auto value) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(&value, from + (i * sizeof value), sizeof value);
      out[i] = static_cast<int64_t>(value);  // NOLINT(bugprone-signed-char-misuse)
    }
  };
  is_signed ? copy(Signed{}) : copy(std::make_unsigned_t<Signed>{});
}

}  // namespace

bool is_integer_list(const arrow::DataType& type) {
  return is_list(type) && arrow::is_integer(type.field(0)->type()->id());
}

Integers Integers::of(const arrow::ArrayData& array, int64_t start) {
  const int width = array.type->byte_width();
  return {array.buffers[1]->data_as<char>() + ((array.offset + start) * width), width,
          arrow::is_signed_integer(array.type->id())};
}

void Integers::widen(int64_t first, int64_t count, int64_t* out) const {
  const char* const from = bytes + (first * width);
  if (width == 1) widen_from<int8_t>(from, is_signed, count, out);
  if (width == 2) widen_from<int16_t>(from, is_signed, count, out);
  if (width == 4) widen_from<int32_t>(from, is_signed, count, out);
  if (width == 8) widen_from<int64_t>(from, is_signed, count, out);
}

Integers part_in_place(const arrow::ArrayData& lists, const ListPart& part) {
  if (!is_valid(lists, part.row)) return {};
  const Run list = elements_at(lists, part.row);
  if (list.length != part.list_length || list.array->MayHaveNulls()) return {};
  return Integers::of(*list.array, list.start + part.start);
}

void append_list_lengths(const Run& lists, std::vector<int32_t>& lengths) {
  for (int64_t row = lists.start; row < lists.start + lists.length; ++row) {
    const int64_t length = is_valid(*lists.array, row) ? elements_at(*lists.array, row).length : 0;
    lengths.push_back(static_cast<int32_t>(std::min<int64_t>(length, INT32_MAX)));
  }
}

}  // namespace shardsmith
