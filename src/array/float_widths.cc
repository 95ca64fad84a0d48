#include "array/float_widths.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "array/converted.h"
#include "base/hash.h"
#include "formats/attribute.h"
#include "formats/numpy/byte_order.h"
#include "formats/numpy/numbers.h"
#include "shardsmith/error.h"

namespace shardsmith {
namespace {

// A mark that float32 cannot hold, such as the largest double, becomes the largest that it can.
float rounded_mark(double value) {
  const auto narrow = static_cast<float>(value);
  const bool overflows = std::isinf(narrow) && std::isfinite(value);
  return overflows ? std::nextafter(narrow, 0.0F) : narrow;
}

// Rounds the attributes that values are compared with, and returns the marks of missing values.
std::vector<double> round_attributes(Attributes& attributes) {
  std::vector<double> marks;
  for (const std::string_view name :
       {"_FillValue", "missing_value", "valid_min", "valid_max", "valid_range", "actual_range"}) {
    const auto found = attributes.find(std::string(name));
    if (found == attributes.end()) continue;
    const auto value = unpack_attribute(found->second);
    const auto* const typed = std::get_if<TypedValues>(&value);
    const std::vector<double> wide = typed != nullptr ? numbers_of(*typed) : std::vector<double>();
    if (wide.empty()) continue;
    if (name == "_FillValue" || name == "missing_value")
      marks.insert(marks.end(), wide.begin(), wide.end());
    std::vector<float> narrow(wide.size());
    std::ranges::transform(wide, narrow.begin(), rounded_mark);
    found->second = pack_attribute(
        TypedValues{{'f', 4}, typed->shape, std::string(bytes_of(std::span(narrow)))});
  }
  return marks;
}

}  // namespace

void round_to_float32(const char* from, int64_t count, char* to, std::span<const double> marks) {
  bool has_infinity = false;
  for (int64_t i = 0; i < count; ++i) {
    const auto narrow = static_cast<float>(item_at<double>(from, i));
    has_infinity |= std::isinf(narrow);
    std::memcpy(to + (4 * i), &narrow, 4);
  }
  for (int64_t i = 0; has_infinity && i < count; ++i) {
    const double wide = item_at<double>(from, i);
    if (!std::isinf(item_at<float>(to, i)) || std::isinf(wide)) continue;
    if (std::ranges::count(marks, wide) == 0) throw DataError("a value is too large for float32");
    const float narrow = rounded_mark(wide);
    std::memcpy(to + (4 * i), &narrow, 4);
  }
}

Array as_float32(const Array& array) {
  const Dtype& dtype = array.store().dtype;
  const int64_t parts = dtype.kind == 'c' ? 2 : 1;
  if ((dtype.kind != 'f' && dtype.kind != 'c') || dtype.bytes != 8 * parts) return array;
  Attributes attributes = array.attributes();
  const auto round = [parts, swaps = dtype.big_endian, marks = round_attributes(attributes)](
                         const char* from, int64_t count, char* to) {
    std::vector<char> native(swaps ? 8 * count * parts : 0);
    if (swaps) swap_bytes(from, count * parts, 8, native.data());
    round_to_float32(swaps ? native.data() : from, count * parts, to, marks);
  };
  return converted(array, {dtype.kind, 4 * parts}, std::move(attributes), round);
}

Array as_float64(const Array& array) {
  return converted(array, {'f', 8}, array.attributes(),
                   [](const char* from, int64_t count, char* to) {
                     cast_items({from, static_cast<size_t>(4 * count)}, {'f', 4}, {'f', 8}, to);
                   });
}

}  // namespace shardsmith
