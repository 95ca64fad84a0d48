#include "formats/zarr/data_type.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/hash.h"
#include "base/units.h"
#include "base/utf8.h"
#include "formats/zarr/numbers.h"

namespace shardsmith::zarr {
namespace {

using Item = std::optional<std::string>;

[[noreturn]] void refuse_varying_length(std::string_view name) {
  fail<DataError>(
      "its items are of varying length ({}), which is not supported. Store them with a fixed "
      "length, such as U32.",
      name);
}

std::string literal_of_fields(const Document& fields, Dtype (*type_of)(const Document&)) {
  std::string literal;
  for (const Document& field : fields) {
    const bool is_list = field.is_array();
    const Dtype type = type_of(is_list ? field.at(1) : field.at("data_type"));
    literal +=
        fmt::format("({}, {}{}), ",
                    python_quoted((is_list ? field.at(0) : field.at("name")).get<std::string>()),
                    type.fields.empty() ? python_quoted(type.text()) : type.text(),
                    is_list && field.size() > 2 ? ", " + shape_text(field.at(2).get<Shape>()) : "");
  }
  return "[" + literal + "]";
}

template <typename T>
std::string cast_number(T number, char kind, const Dtype& dtype) {
  std::string item(dtype.bytes, '\0');
  cast_items(bytes_of(std::span(&number, 1)), {kind, sizeof number}, dtype, item.data());
  return item;
}

Item from_base64(const Document& value) {
  if (!value.is_string()) return {};
  auto bytes = arrow::util::base64_decode(value.get_ref<const std::string&>());
  return bytes.ok() ? Item(std::move(*bytes)) : std::nullopt;
}

Item integer_item(const Document& value, const Dtype& dtype) {
  if (value == "NaT" && (dtype.kind == 'M' || dtype.kind == 'm'))
    return cast_number(INT64_MIN, 'i', dtype);
  // A long double holds every integer of 64 bits.
  long double number = NAN;
  if (value.is_boolean()) number = value.get<bool>() ? 1 : 0;
  if (value.is_number()) number = value.get<long double>();
  if (value.is_string()) {
    if (const auto parsed = parse_number<int64_t>(value.get<std::string>())) number = *parsed;
  }
  const int bits = static_cast<int>(8 * dtype.bytes) - (dtype.kind == 'u' ? 0 : 1);
  const long double end = std::ldexp(1.0L, bits);
  if (number != std::trunc(number) || number >= end || number < (dtype.kind == 'u' ? 0 : -end))
    return {};
  return number < 0 ? cast_number(static_cast<int64_t>(number), 'i', dtype)
                    : cast_number(static_cast<uint64_t>(number), 'u', dtype);
}

Item float_item(const Document& value, const Dtype& dtype) {
  if (!is_real(dtype)) return value == 0 ? Item(std::string(dtype.bytes, '\0')) : std::nullopt;
  if (value.is_number()) return cast_number(value.get<double>(), 'f', dtype);
  if (!value.is_string()) return {};
  const std::string text = value;
  if (text == "NaN" && dtype.bytes == 2)
    return cast_number(uint16_t{0x7E00}, 'u', {'u', 2, dtype.big_endian});
  if (is_one_of(text, {"NaN", "Infinity", "+Infinity", "-Infinity"}))
    return cast_number(std::strtod(text.c_str(), nullptr), 'f', dtype);
  uint64_t bits = 0;
  const char* const end = text.data() + text.size();
  if (!text.starts_with("0x") || std::ssize(text) != 2 + (2 * dtype.bytes) ||
      std::from_chars(text.data() + 2, end, bits, 16).ptr != end) {
    return {};
  }
  return cast_number(bits, 'u', {'u', dtype.bytes, dtype.big_endian});
}

Item complex_item(const Document& value, const Dtype& dtype, decltype(&item_of) part_of) {
  const Dtype half{'f', dtype.bytes / 2, dtype.big_endian};
  const bool is_pair = value.is_array() && value.size() == 2;
  const Item real = part_of(is_pair ? value[0] : value, half);
  const Item imaginary = part_of(is_pair ? value[1] : Document(0), half);
  return real && imaginary ? Item(*real + *imaginary) : std::nullopt;
}

Item unicode_item(const std::string& text, const Dtype& dtype) {
  std::string item;
  for (size_t at = 0; at < text.size(); at += character_at(text, at).length)
    item += cast_number(character_at(text, at).code, 'u', {'u', 4, dtype.big_endian});
  return item;
}

// Of a string, raw bytes or a structure. It may be shorter than the item.
Item bytes_item(const Document& value, const Dtype& dtype) {
  // zarr-python 2 gave every type this default.
  if (value == 0) return "";
  if (dtype.kind == 'U') return value.is_string() ? unicode_item(value, dtype) : std::nullopt;
  if (value == "0") return "";
  std::string item;
  if (value.is_array()) {
    for (const Document& byte : value) {
      const Item one = integer_item(byte, {'u', 1});
      if (!one) return {};
      item += *one;
    }
    return item;
  }
  if (!value.is_object() || dtype.fields.empty()) return from_base64(value);
  for (const Dtype::Field& field : dtype.fields) {
    const Item part = item_of(member(value, field.name), field.type);
    if (!part) return {};
    item += *part;
  }
  return item;
}

}  // namespace

Dtype dtype_of_version_2(const Document& value) {
  if (value == "|O") refuse_varying_length("Python objects");
  return parse_dtype(value.is_array() ? literal_of_fields(value, dtype_of_version_2)
                                      : value.get<std::string>());
}

Dtype dtype_of_version_3(const Document& value) {
  const auto [name, configuration] = extension_in(value);
  if (is_one_of(name, {"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32",
                       "uint64", "float16", "float32", "float64", "complex64", "complex128"})) {
    return parse_dtype(name);
  }
  if (is_one_of(name, {"numpy.datetime64", "numpy.timedelta64"})) {
    std::string unit = configuration.at("unit");
    const int64_t scale = configuration.at("scale_factor");
    if (unit == "μs") unit = "us";
    if (scale != 1) unit.insert(0, std::to_string(scale));
    return parse_dtype(fmt::format("<{}8{}", name == "numpy.datetime64" ? 'M' : 'm',
                                   unit == "generic" ? "" : "[" + unit + "]"));
  }
  if (is_one_of(name, {"fixed_length_utf32", "null_terminated_bytes", "raw_bytes"})) {
    const int64_t bytes = configuration.at("length_bytes");
    if (name[0] != 'f') return parse_dtype(fmt::format("|{}{}", name[0] == 'n' ? 'S' : 'V', bytes));
    if (bytes % 4 == 0) return parse_dtype(fmt::format("<U{}", bytes / 4));
  }
  if (is_one_of(name, {"struct", "structured"}))
    return parse_dtype(literal_of_fields(configuration.at("fields"), dtype_of_version_3));
  if (name.starts_with('r')) {
    const int64_t bits = parse_number<int64_t>(name.substr(1)).value_or(1);
    if (bits % 8 == 0) return parse_dtype(fmt::format("|V{}", bits / 8));
  }
  if (is_one_of(name, {"string", "bytes", "variable_length_bytes"})) refuse_varying_length(name);
  fail<DataError>("its data type '{}' is not supported", printable(name, 60));
}

std::optional<std::string> item_of(const Document& value, const Dtype& dtype) {
  if (dtype.kind == 'f') return float_item(value, dtype);
  if (dtype.kind == 'c') return complex_item(value, dtype, item_of);
  if (is_real(dtype)) return integer_item(value, dtype);
  if (dtype.kind == 'b') {
    const Item item = integer_item(value, {'u', 1});
    return item && static_cast<uint8_t>((*item)[0]) <= 1 ? item : std::nullopt;
  }
  Item item = bytes_item(value, dtype);
  if (!item || std::ssize(*item) > dtype.bytes) return {};
  item->resize(dtype.bytes);
  return item;
}

std::optional<std::string> item_of_attribute(const Document& value, const Dtype& dtype) {
  if (dtype.kind == 'c') return complex_item(value, dtype, item_of_attribute);
  if (Item item = item_of(value, dtype); item || dtype.kind != 'f') return item;
  const Item bytes = from_base64(value);
  if (!bytes || bytes->size() != sizeof(double)) return {};
  std::string item(dtype.bytes, '\0');
  cast_items(*bytes, {'f', sizeof(double)}, dtype, item.data());
  return item;
}

}  // namespace shardsmith::zarr
