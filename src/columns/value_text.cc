#include "columns/value_text.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <arrow/util/base64.h>
#include <arrow/util/float16.h>

#include "base/json_text.h"
#include "base/units.h"
#include "columns/cells.h"
#include "columns/float_text.h"

namespace shardsmith {
namespace {

using arrow::ArrayData;
using arrow::Type;

void append_list(std::string& text, const Run& elements, Notation notation) {
  constexpr size_t kBriefBytes = 200;
  const size_t start = text.size();
  text += '[';
  for (int64_t i = 0; i < elements.length; ++i) {
    if (i > 0) text += ", ";
    if (notation == Notation::kBrief && text.size() > start + kBriefBytes) {
      text += fmt::format("... {} in all", format_count(elements.length));
      break;
    }
    append_value(text, *elements.array, elements.start + i, notation);
  }
  text += ']';
}

}  // namespace

double float_at(const ArrayData& array, int64_t row) {
  const arrow::Buffer& values = *array.buffers[1];
  const int64_t at = array.offset + row;
  const int width = storage_of(array.type)->byte_width();
  if (width == 2) return arrow::util::Float16::FromBits(load<uint16_t>(values, at)).ToDouble();
  return width == 4 ? load<float>(values, at) : load<double>(values, at);
}

std::string scalar_text(const ArrayData& array, int64_t row) {
  const TypePtr& type = storage_of(array.type);
  if (type->id() == Type::UINT64) {
    return std::to_string(static_cast<uint64_t>(integer_at(array, row)));
  }
  if (arrow::is_integer(type->id())) return std::to_string(integer_at(array, row));
  if (arrow::is_floating(type->id())) return float_text(float_at(array, row));
  const DataPtr one = array.Slice(row, 1);
  one->type = type;
  return unwrap(arrow::MakeArray(one)->GetScalar(0))->ToString();
}

void append_value(std::string& text, const ArrayData& array, int64_t row, Notation notation) {
  const arrow::DataType& type = *storage_of(array.type);
  const Type::type id = type.id();
  if (id == Type::NA || !is_valid(array, row)) {
    text += "null";
  } else if (is_indirect(type)) {
    const Run value = follow(array, row);
    append_value(text, *value.array, value.start, notation);
  } else if (is_list(type)) {
    append_list(text, elements_at(array, row), notation);
  } else if (id == Type::STRUCT) {
    text += '{';
    for (int i = 0; i < type.num_fields(); ++i) {
      append_json_string(text += i > 0 ? ", " : "", type.field(i)->name());
      append_value(text += ": ", *array.child_data[i], array.offset + row, notation);
    }
    text += '}';
  } else if (arrow::is_string(id) || id == Type::STRING_VIEW) {
    append_json_string(text, bytes_at(array, row));
  } else if (arrow::is_binary(id) || id == Type::BINARY_VIEW || id == Type::FIXED_SIZE_BINARY) {
    const std::string_view bytes = bytes_at(array, row);
    text += notation == Notation::kJson ? '"' + arrow::util::base64_encode(bytes) + '"'
                                        : '<' + format_count(std::ssize(bytes), "byte") + '>';
  } else if (arrow::is_numeric(id) || id == Type::BOOL) {
    const std::string number = scalar_text(array, row);
    text += number;
    if (arrow::is_floating(id) && number.find_first_not_of("-0123456789") == std::string::npos) {
      text += ".0";
    }
  } else {
    append_json_string(text, scalar_text(array, row));
  }
}

}  // namespace shardsmith
