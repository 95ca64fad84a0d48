// Chats pass to the template as JSON, and those that came as JSON are stored as structs.

#include <arrow/extension_type.h>
#include <arrow/type_traits.h>

#include <deque>
#include <set>

#include "base/text.h"
#include "columns/cells.h"
#include "columns/value_text.h"
#include "formats/json/json_columns.h"
#include "pack/kinds/text/chats.h"

namespace shardsmith {
namespace {

// The tokens of an object whose one member is the value. They last as long as `object` does.
std::span<const JsonToken> as_member(std::string_view value, std::string& object,
                                     JsonTokenizer& parser) {
  return parser.tokenize(object.assign("{\"\":").append(value).append("}"));
}

void append_parsed(std::string& json, std::string_view text, JsonTokenizer& parser) {
  if (trim(text).starts_with("[{'")) throw BadJson("it is written as Python prints a list");
  std::string object;
  const std::span<const JsonToken> tokens = as_member(text, object, parser);
  if (append_json(json, &tokens[2]) != &tokens.back()) throw BadJson("text follows its value");
}

bool is_json_type(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.json";
}

void append_present(std::string& json, const arrow::ArrayData& array, int64_t row,
                    JsonTokenizer& parser) {
  if (!is_valid(array, row)) {
    json += "null";
  } else if (is_json_type(*array.type)) {
    append_parsed(json, bytes_at(array, row), parser);
  } else if (arrow::is_base_binary_like(array.type->id())) {
    const std::string_view text = bytes_at(array, row);
    if (!is_utf8(text)) throw BadJson("it has bytes that are not UTF-8");
    append_json_string(json, text);
  } else if (array.type->id() == arrow::Type::STRUCT) {
    json += '{';
    for (int i = 0; i < array.type->num_fields(); ++i) {
      if (!is_valid(*array.child_data[i], array.offset + row)) continue;
      if (json.back() != '{') json += ',';
      append_json_string(json, array.type->field(i)->name());
      append_present(json += ':', *array.child_data[i], array.offset + row, parser);
    }
    json += '}';
  } else if (is_list(*array.type) || array.type->id() == arrow::Type::MAP) {
    const bool is_map = array.type->id() == arrow::Type::MAP;
    const auto [elements, start, length] = elements_at(array, row);
    json += is_map ? '{' : '[';
    for (int64_t at = start; at < start + length; ++at) {
      if (at > start) json += ',';
      if (is_map) {
        append_present(json, *elements->child_data[0], elements->offset + at, parser);
        append_present(json += ':', *elements->child_data[1], elements->offset + at, parser);
      } else {
        append_present(json, *elements, at, parser);
      }
    }
    json += is_map ? '}' : ']';
  } else {
    append_value(json, array, row, Notation::kJson);
  }
}

}  // namespace

void append_chat_json(std::string& json, const arrow::ArrayData& column, int64_t row,
                      JsonTokenizer& parser) {
  if (!is_valid(column, row) || !arrow::is_base_binary_like(column.type->id())) {
    append_present(json, column, row, parser);
  } else if (const std::string_view text = bytes_at(column, row); trim(text).empty()) {
    json += "null";
  } else {
    append_parsed(json, text, parser);
  }
}

DataPtr messages_from_json(const arrow::ArrayData& texts) {
  using enum JsonToken::Kind;
  JsonColumns columns([](std::string_view) { return false; });
  JsonTokenizer parser;
  std::string object;
  std::vector<JsonToken> flat;
  for (int64_t row = 0; row < texts.length; ++row) {
    const std::span<const JsonToken> tokens = as_member(bytes_at(texts, row), object, parser);
    std::deque<std::string> made;
    std::set<std::string_view> keys;
    flat.assign(tokens.begin(), tokens.begin() + 2);
    for (const JsonToken* token = &tokens[2]; token <= &tokens.back();) {
      const bool stays_json =
          token->kind == kKey && token[1].kind != kString && token[1].kind != kNull &&
          (token[1].kind == kArray || token[1].kind == kObject || token->text == "content");
      flat.push_back(*token);
      if (stays_json) flat.back().text = made.emplace_back(std::string(token->text) + "_json");
      if (token->kind == kObject) keys.clear();
      if (token->kind == kKey && !keys.insert(flat.back().text).second)
        fail<JsonConflict>("a message would have '{}' twice", printable(flat.back().text));
      if (!stays_json) {
        ++token;
        continue;
      }
      token = append_json(made.emplace_back(), token + 1);
      flat.push_back({kString, made.back()});
    }
    columns.append(flat);
  }
  return columns.finish()->column_data()[0];
}

}  // namespace shardsmith
