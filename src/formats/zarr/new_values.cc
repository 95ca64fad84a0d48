// Types, items and attributes, as the metadata of Zarr 3 spells them.

#include <arrow/util/base64.h>

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "base/units.h"
#include "base/utf8.h"
#include "formats/attribute.h"
#include "formats/numpy/byte_order.h"
#include "formats/zarr/data_type.h"
#include "formats/zarr/new_array.h"
#include "formats/zarr/numbers.h"

namespace shardsmith::zarr {
namespace {

template <typename T>
T number_in(std::string_view item, const Dtype& dtype, char kind) {
  T number{};
  cast_items(item, dtype, {kind, sizeof number}, reinterpret_cast<char*>(&number));
  return number;
}

Document strict_number(double number) {
  if (std::isfinite(number)) return number;
  return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}

Document time_type(const Dtype& dtype) {
  const std::string unit =
      dtype.unit.size() < 3 ? "generic" : dtype.unit.substr(1, dtype.unit.size() - 2);
  const size_t digits = std::min(unit.find_first_not_of("0123456789"), unit.size());
  return {{"name", dtype.kind == 'M' ? "numpy.datetime64" : "numpy.timedelta64"},
          {"configuration",
           {{"unit", unit.substr(digits)},
            {"scale_factor", parse_number<int64_t>(unit.substr(0, digits)).value_or(1)}}}};
}

Document structure_type(const Dtype& dtype) {
  Document fields = Document::array();
  int64_t end = 0;
  for (const Dtype::Field& field : dtype.fields) {
    if (field.offset != end || !field.shape.empty() || field.type.big_endian) break;
    fields.push_back(Document::array({field.name, data_type_document(field.type)}));
    end += field.bytes();
  }
  if (end != dtype.bytes) {
    throw UsageError(
        "a structured type of Zarr 3 has no gaps, and no fields that are arrays or big-endian");
  }
  return {{"name", "structured"}, {"configuration", {{"fields", fields}}}};
}

Document nested_items(std::string_view& bytes, const Dtype& dtype, std::span<const int64_t> shape) {
  if (shape.empty()) {
    const std::string_view item = bytes.substr(0, dtype.bytes);
    bytes.remove_prefix(item.size());
    if (dtype.kind == 'S') return as_utf8(item.substr(0, item.find_last_not_of('\0') + 1));
    return item_document(item, dtype);
  }
  Document list = Document::array();
  for (int64_t i = 0; i < shape[0] && !bytes.empty(); ++i)
    list.push_back(nested_items(bytes, dtype, shape.subspan(1)));
  return list;
}

void make_strict(Document& value) {
  if (value.is_structured()) {
    if (value.is_array() && !value.empty() && value[0] == "__tuple__") value.erase(0);
    for (Document& part : value) make_strict(part);
  } else if (value.is_number_float()) {
    value = strict_number(value);
  } else if (value.is_binary()) {
    std::string packed;
    Document::to_msgpack(value, packed);
    const auto unpacked = unpack_attribute(packed);
    if (const auto* const typed = std::get_if<TypedValues>(&unpacked)) {
      std::string_view bytes = typed->bytes;
      value = nested_items(bytes, typed->dtype, typed->shape);
    } else {
      value = as_utf8(bytes_of(std::span(value.get_binary())));
    }
  }
}

Document attribute_document(std::string_view packed) {
  // What is not MessagePack, or nests too deep to be parsed, is spelled as a string there.
  std::string text = attribute_json(packed);
  Document value = text.starts_with('"') ? Document::parse(text, nullptr, false)
                                         : Document::from_msgpack(packed, true, false);
  if (value.is_discarded()) return text;
  make_strict(value);
  return value;
}

Document xarray_fill(std::string_view item, const Dtype& dtype) {
  if (dtype.kind == 'c') {
    const Dtype half{'f', dtype.bytes / 2, dtype.big_endian};
    return Document::array({xarray_fill(item.substr(0, half.bytes), half),
                            xarray_fill(item.substr(half.bytes), half)});
  }
  if (dtype.kind != 'f') return item_document(item, dtype);
  const auto number = number_in<double>(item, dtype, 'f');
  return arrow::util::base64_encode(bytes_of(std::span(&number, 1)));
}

}  // namespace

Document data_type_document(const Dtype& dtype) {
  static const auto& numbers = *new std::map<char, const char*>{
      {'i', "int"}, {'u', "uint"}, {'f', "float"}, {'c', "complex"}};
  if (dtype.kind == 'b') return "bool";
  if (dtype.kind == 'M' || dtype.kind == 'm') return time_type(dtype);
  if (!dtype.fields.empty()) return structure_type(dtype);
  if (word_bytes(dtype) > 8) fail<UsageError>("Zarr has no type for {}", dtype.text());
  if (numbers.contains(dtype.kind))
    return fmt::format("{}{}", numbers.at(dtype.kind), 8 * dtype.bytes);
  const char* const name = dtype.kind == 'U'   ? "fixed_length_utf32"
                           : dtype.kind == 'S' ? "null_terminated_bytes"
                                               : "raw_bytes";
  return {{"name", name}, {"configuration", {{"length_bytes", dtype.bytes}}}};
}

Document item_document(std::string_view item, const Dtype& dtype) {
  if (dtype.kind == 'b') return item[0] != 0;
  if (is_real(dtype)) {
    if (dtype.kind == 'f') return strict_number(number_in<double>(item, dtype, 'f'));
    if (dtype.kind == 'u') return number_in<uint64_t>(item, dtype, 'u');
    return number_in<int64_t>(item, dtype, 'i');
  }
  if (dtype.kind == 'c') {
    const Dtype half{'f', dtype.bytes / 2, dtype.big_endian};
    return Document::array({item_document(item.substr(0, half.bytes), half),
                            item_document(item.substr(half.bytes), half)});
  }
  if (dtype.kind == 'S') item = item.substr(0, item.find_last_not_of('\0') + 1);
  if (dtype.kind != 'U') return arrow::util::base64_encode(item);
  std::string text;
  for (size_t at = 0; at < item.size(); at += 4)
    append_utf8(text, number_in<uint32_t>(item.substr(at, 4), {'u', 4, dtype.big_endian}, 'u'));
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

Document attributes_document(const Attributes& attributes, const Dtype& dtype, std::string& fill) {
  Document document = Document::object();
  for (const auto& [name, value] : attributes) document[name] = attribute_document(value);
  const auto given = document.find("_FillValue");
  if (given == document.end()) return document;
  // NetCDF keeps it as a list of one.
  const bool is_listed = given->is_array() && given->size() == 1;
  Document value = is_listed ? given->front() : *given;
  if (dtype.kind == 'S' && value.is_string())
    value = arrow::util::base64_encode(value.get<std::string>());
  const std::optional<std::string> item = item_of(value, dtype);
  if (item) fill = *item;
  if (item && std::string_view("biufc").find(dtype.kind) != std::string_view::npos) {
    *given = xarray_fill(*item, dtype);
  } else if (item || value.is_null() || value == "NaN") {
    // xarray would not open the group. The fill value has it, or no item can equal it.
    document.erase(given);
  }
  return document;
}

}  // namespace shardsmith::zarr
