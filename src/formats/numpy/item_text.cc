#include "formats/numpy/item_text.h"

#include <arrow/util/float16.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/hash.h"
#include "base/json_text.h"
#include "base/utf8.h"
#include "columns/float_text.h"

namespace shardsmith {
namespace {

// Its low `bytes` bytes are read.
template <typename T>
T number_at(const char* item, int64_t bytes, bool big_endian) {
  T value{};
  char* const to = reinterpret_cast<char*>(&value);
  std::memcpy(to, item, std::min<size_t>(bytes, sizeof value));
  if (big_endian) std::reverse(to, to + std::min<size_t>(bytes, sizeof value));
  return value;
}

// Calls `use` with the float in its own precision.
auto with_float(const char* item, int64_t bytes, bool big, auto use) {
  if (bytes == 2)
    return use(arrow::util::Float16::FromBits(number_at<uint16_t>(item, 2, big)).ToFloat());
  if (bytes == 4) return use(number_at<float>(item, 4, big));
  if (bytes == 8) return use(number_at<double>(item, 8, big));
  return use(number_at<long double>(item, bytes, big));
}

std::string float_at(const char* item, int64_t bytes, bool big) {
  return with_float(item, bytes, big, [](auto value) { return float_text(value); });
}

int64_t signed_at(const char* item, int64_t bytes, bool big) {
  const int64_t unused = 64 - (8 * bytes);
  return static_cast<int64_t>(number_at<uint64_t>(item, bytes, big) << unused) >> unused;
}

void append_record(std::string& text, const Dtype& dtype, const char* item) {
  for (const Dtype::Field& field : dtype.fields) {
    append_json_string(text += &field == dtype.fields.data() ? "{" : ", ", field.name);
    append_items(text += ": ", field.type, field.shape, item + field.offset);
  }
  text += '}';
}

void append_string(std::string& text, const Dtype& dtype, const char* item) {
  std::string value = dtype.kind == 'S' ? std::string(item, dtype.bytes) : "";
  for (int64_t at = 0; dtype.kind == 'U' && at < dtype.bytes; at += 4) {
    append_utf8(value, std::min(number_at<uint32_t>(item + at, 4, dtype.big_endian), 0x10FFFFU));
  }
  append_json_string(text, value.erase(value.find_last_not_of('\0') + 1));
}

void append_item(std::string& text, const Dtype& dtype, const char* item) {
  const int64_t bytes = dtype.bytes;
  const bool big = dtype.big_endian;
  switch (dtype.kind) {
    case 'b':
      text += *item != 0 ? "true" : "false";
      return;
    case 'u':
      text += std::to_string(number_at<uint64_t>(item, bytes, big));
      return;
    case 'f':
      text += float_at(item, bytes, big);
      return;
    case 'c':
      text += fmt::format("[{}, {}]", float_at(item, bytes / 2, big),
                          float_at(item + (bytes / 2), bytes / 2, big));
      return;
    case 'S':
    case 'U':
      return append_string(text, dtype, item);
    case 'V':
      if (!dtype.fields.empty()) return append_record(text, dtype, item);
      text +=
          '"' + to_hex({reinterpret_cast<const uint8_t*>(item), static_cast<size_t>(bytes)}) + '"';
      return;
    default:
      text += std::to_string(signed_at(item, bytes, big));
  }
}

}  // namespace

double real_at(const Dtype& dtype, const char* item) {
  const auto part = [&](int64_t at, int64_t bytes) {
    return with_float(item + at, bytes, dtype.big_endian,
                      [](auto value) { return static_cast<double>(value); });
  };
  if (dtype.kind == 'f') return part(0, dtype.bytes);
  if (dtype.kind == 'c')
    return std::hypot(part(0, dtype.bytes / 2), part(dtype.bytes / 2, dtype.bytes / 2));
  return dtype.kind == 'i'
             ? static_cast<double>(signed_at(item, dtype.bytes, dtype.big_endian))
             : static_cast<double>(number_at<uint64_t>(item, dtype.bytes, dtype.big_endian));
}

void append_items(std::string& text, const Dtype& dtype, std::span<const int64_t> shape,
                  const char* items) {
  if (shape.empty()) return append_item(text, dtype, items);
  const int64_t step = volume(shape.subspan(1), dtype.bytes);
  text += '[';
  // Lists of nothing take no bytes, so a file could claim any number of them.
  for (int64_t i = 0; i < shape[0] && step > 0; ++i) {
    append_items(text += i > 0 ? ", " : "", dtype, shape.subspan(1), items + (i * step));
  }
  text += ']';
}

}  // namespace shardsmith
