#include "columns/type_names.h"

#include <map>

#include "base/text.h"
#include "base/units.h"
#include "columns/tensors.h"

namespace shardsmith {
namespace {

using arrow::Type;

const std::map<std::string, TypePtr, std::less<>>& named_types() {
  static const auto types = [] {
    std::map<std::string, TypePtr, std::less<>> result = {
        {"str", arrow::utf8()},           {"text", arrow::utf8()},
        {"int", arrow::int64()},          {"float", arrow::float64()},
        {"double", arrow::float64()},     {"boolean", arrow::boolean()},
        {"date", arrow::date32()},        {"date32", arrow::date32()},
        {"date32[day]", arrow::date32()}, {"timestamp", arrow::timestamp(arrow::TimeUnit::MICRO)}};
    for (const TypePtr& type :
         {arrow::utf8(), arrow::large_utf8(), arrow::binary(), arrow::large_binary(),
          arrow::boolean(), arrow::float16(), arrow::float32(), arrow::float64()}) {
      result[type_name(*type)] = type;
    }
    for (const TypePtr& type : arrow::IntTypes()) result[type_name(*type)] = type;
    for (const auto unit : arrow::TimeUnit::values()) {
      for (const TypePtr& type : {arrow::timestamp(unit), arrow::timestamp(unit, "UTC")}) {
        result[name_key(type_name(*type))] = type;
      }
    }
    return result;
  }();
  return types;
}

TypePtr parse_decimal(std::string_view arguments) {
  const size_t comma = arguments.find(',');
  if (comma == std::string_view::npos) return nullptr;
  const auto precision = parse_number<int32_t>(arguments.substr(0, comma));
  const auto scale = parse_number<int32_t>(arguments.substr(comma + 1));
  if (!precision || !scale) return nullptr;
  return arrow::Decimal128Type::Make(*precision, *scale).ValueOr(nullptr);
}

TypePtr try_parse(std::string_view text) {
  if (const auto named = named_types().find(text); named != named_types().end()) {
    return named->second;
  }
  if (text.starts_with("list<") && text.ends_with('>')) {
    const TypePtr element = try_parse(text.substr(5, text.size() - 6));
    return element ? arrow::list(element) : nullptr;
  }
  if ((text.starts_with("decimal(") || text.starts_with("decimal128(")) && text.ends_with(')')) {
    text.remove_suffix(1);
    return parse_decimal(text.substr(text.find('(') + 1));
  }
  return nullptr;
}

}  // namespace

std::string type_name(const arrow::DataType& type) {
  if (is_ragged_tensor(type)) return type_name(*tensor_element(type)->type()) + "[...]";
  switch (type.id()) {
    case Type::HALF_FLOAT:
    case Type::FLOAT:
    case Type::DOUBLE:
      return fmt::format("float{}", type.bit_width());
    case Type::LIST:
    case Type::LARGE_LIST:
      return fmt::format("{}<{}>", type.name(), type_name(*type.field(0)->type()));
    case Type::FIXED_SIZE_LIST: {
      std::string shape;
      const arrow::DataType* element = &type;
      for (; element->id() == Type::FIXED_SIZE_LIST; element = element->field(0)->type().get()) {
        shape += fmt::format("[{}]", list_size(*element));
      }
      return type_name(*element) + shape;
    }
    case Type::STRUCT: {
      std::string fields;
      for (const FieldPtr& field : type.fields()) {
        fields += fmt::format("{}{}: {}", fields.empty() ? "" : ", ", field->name(),
                              type_name(*field->type()));
      }
      return "struct<" + fields + ">";
    }
    default:
      return type.ToString();
  }
}

TypePtr parse_type(std::string_view text) {
  std::string compact = ascii_lower(text);
  std::erase(compact, ' ');
  constexpr size_t kLongest = 400;
  TypePtr type = compact.size() <= kLongest ? try_parse(compact) : nullptr;
  if (!type) {
    fail<UsageError>(
        "--column-type: '{}' is not a type. Use string, binary, bool, int8 to int64, uint8 to "
        "uint64, float16 to float64, decimal(P,S), date, timestamp[UNIT], timestamp[UNIT,tz=UTC] "
        "or list<TYPE>.",
        printable(text));
  }
  return type;
}

}  // namespace shardsmith
