#include "formats/json/json_tokens.h"

#include <simdjson.h>

#include <algorithm>

#include "base/fail.h"
#include "base/json_text.h"
#include "base/text.h"

namespace shardsmith {
namespace {

namespace ondemand = simdjson::ondemand;
using Kind = JsonToken::Kind;

static_assert(kJsonPadding >= simdjson::SIMDJSON_PADDING);

template <typename T>
T parsed(simdjson::simdjson_result<T>&& result) {
  T value;
  switch (const simdjson::error_code error = std::move(result).get(value)) {
    case simdjson::SUCCESS:
      return value;
    case simdjson::MEMALLOC:
      throw std::bad_alloc();
    case simdjson::UTF8_ERROR:
      throw BadJson("the text is not UTF-8; --encoding names another encoding");
    case simdjson::STRING_ERROR:
      throw BadJson("a string has a bad escape or a lone surrogate");
    default:
      fail<BadJson>("it is not valid JSON: {}", simdjson::error_message(error));
  }
}

bool is_json_number(std::string_view text) {
  if (text == "NaN") return true;
  const auto take = [&text](std::string_view choices) {
    const bool found = !text.empty() && choices.find(text[0]) != std::string_view::npos;
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto take_digits = [&text] {
    const size_t before = text.size();
    while (!text.empty() && text[0] >= '0' && text[0] <= '9') text.remove_prefix(1);
    return text.size() < before;
  };
  take("-");
  if (text == "Infinity") return true;
  if (!take("0") && !take_digits()) return false;
  if (take(".") && !take_digits()) return false;
  if (take("eE") && (take("+-"), !take_digits())) return false;
  return text.empty();
}

}  // namespace

struct JsonTokenizer::State {
  ondemand::parser parser;
  std::vector<JsonToken> tokens;
  std::vector<std::string_view> keys;

  void add_object(ondemand::object object, int depth) {
    tokens.push_back({Kind::kObject, {}});
    const auto first_key = std::ssize(keys);
    for (auto result : object) {
      ondemand::field field = parsed(std::move(result));
      keys.push_back(parsed(field.unescaped_key()));
      tokens.push_back({Kind::kKey, keys.back()});
      add_value(field.value(), depth + 1);
    }
    tokens.push_back({Kind::kEnd, {}});
    std::sort(keys.begin() + first_key, keys.end());
    if (const auto twice = std::adjacent_find(keys.begin() + first_key, keys.end());
        twice != keys.end()) {
      fail<BadJson>("an object has the key '{}' twice", printable(*twice, 60));
    }
    keys.resize(first_key);
  }

  void add_value(ondemand::value value, int depth) {
    if (depth > kDeepestJson) fail<BadJson>("it is nested more than {} deep", kDeepestJson);
    const std::string_view raw = trim(value.raw_json_token());
    if (raw.starts_with('"')) {
      tokens.push_back({Kind::kString, parsed(value.get_string())});
    } else if (raw.starts_with('{')) {
      add_object(parsed(value.get_object()), depth);
    } else if (raw.starts_with('[')) {
      tokens.push_back({Kind::kArray, {}});
      for (auto element : parsed(value.get_array()))
        add_value(parsed(std::move(element)), depth + 1);
      tokens.push_back({Kind::kEnd, {}});
    } else if (is_json_number(raw)) {
      tokens.push_back({Kind::kNumber, raw});
    } else if (raw == "true" || raw == "false") {
      tokens.push_back({raw == "true" ? Kind::kTrue : Kind::kFalse, raw});
    } else if (raw == "null") {
      tokens.push_back({Kind::kNull, raw});
    } else {
      fail<BadJson>("it is not valid JSON: '{}' is not a value", printable(raw, 40));
    }
  }
};

JsonTokenizer::JsonTokenizer() : state_(std::make_unique<State>()) {}
JsonTokenizer::~JsonTokenizer() = default;

std::span<const JsonToken> JsonTokenizer::tokenize(std::string_view object) {
  if (!object.starts_with('{')) throw BadJson("it is not a JSON object");
  state_->tokens.clear();
  state_->keys.clear();
  ondemand::document document =
      parsed(state_->parser.iterate(object.data(), object.size(), object.size() + kJsonPadding));
  state_->add_object(parsed(document.get_object()), 0);
  if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
    throw BadJson("it is not valid JSON: more text follows the object");
  }
  return state_->tokens;
}

const JsonToken* append_json(std::string& json, const JsonToken* token) {
  const JsonToken& first = *token++;
  if (first.kind == Kind::kString || first.kind == Kind::kKey) {
    append_json_string(json, first.text);
    return first.kind == Kind::kKey ? append_json(json += ':', token) : token;
  }
  if (first.kind != Kind::kArray && first.kind != Kind::kObject) {
    json += first.text;
    return token;
  }
  json += first.kind == Kind::kArray ? '[' : '{';
  while (token->kind != Kind::kEnd) {
    if (token != &first + 1) json += ',';
    token = append_json(json, token);
  }
  json += first.kind == Kind::kArray ? ']' : '}';
  return token + 1;
}

}  // namespace shardsmith
