// RFC 8259, and the NaN and Infinity that Python writes. simdjson cannot serve here: the Parquet
// library in pyarrow's wheel exports another version of its symbols, and the two collide.

#include "formats/json/json_tokens.h"

#include <algorithm>
#include <charconv>

#include "base/fail.h"
#include "base/json_text.h"
#include "base/sixteen_bytes.h"
#include "base/text.h"
#include "base/utf8.h"

namespace shardsmith {
namespace {

constexpr int kDeepestJson = 60;

using Kind = JsonToken::Kind;

bool ends_plain_text(char c) {
  return c == '"' || c == '\\' || static_cast<unsigned char>(c) < 0x20;
}

}  // namespace

void JsonTokenizer::malformed(std::string_view wanted) const {
  if (rest_.empty()) fail<BadJson>("it is not valid JSON: it ends where {} should be", wanted);
  fail<BadJson>("it is not valid JSON: it has '{}' where {} should be", printable(rest_, 12),
                wanted);
}

bool JsonTokenizer::take(std::string_view word) {
  const bool found = rest_.starts_with(word);
  if (found) rest_.remove_prefix(word.size());
  return found;
}

void JsonTokenizer::skip_space() {
  while (take(" ") || take("\n") || take("\t") || take("\r")) {
  }
}

void JsonTokenizer::take_digits() {
  const size_t before = rest_.size();
  while (!rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9') rest_.remove_prefix(1);
  if (rest_.size() == before) malformed("a value");
}

void JsonTokenizer::take_number() {
  if (take("NaN")) return;
  take("-");
  if (take("Infinity")) return;
  if (!take("0")) take_digits();
  if (take(".")) take_digits();
  if (take("e") || take("E")) {
    if (!take("+")) take("-");
    take_digits();
  }
}

std::string_view JsonTokenizer::take_plain_text() {
  size_t length = 0;
  for (size_t plain = 16; plain == 16 && length + 16 <= rest_.size(); length += plain) {
    const SixteenBytes bytes = load_sixteen(&rest_[length]);
    plain = first_true((bytes == '"') | (bytes == '\\') | (bytes < 0x20));
  }
  while (length < rest_.size() && !ends_plain_text(rest_[length])) ++length;
  const std::string_view text = rest_.substr(0, length);
  rest_.remove_prefix(length);
  return text;
}

uint32_t JsonTokenizer::take_code_unit() {
  uint32_t unit = 0;
  const char* const first = rest_.data();
  if (rest_.size() < 4 || std::from_chars(first, first + 4, unit, 16).ptr != first + 4) {
    malformed("four hex digits");
  }
  rest_.remove_prefix(4);
  return unit;
}

void JsonTokenizer::take_escape() {
  if (take("u")) {
    uint32_t code = take_code_unit();
    if (code >= 0xD800 && code <= 0xDFFF) {
      const uint32_t low = code < 0xDC00 && take("\\u") ? take_code_unit() : 0;
      if (low < 0xDC00 || low > 0xDFFF) throw BadJson("a string has a lone surrogate");
      code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    append_utf8(unescaped_, code);
    return;
  }
  constexpr std::string_view kWritten = "nt\"\\/rbf";
  constexpr std::string_view kMeant = "\n\t\"\\/\r\b\f";
  const size_t which = rest_.empty() ? std::string_view::npos : kWritten.find(rest_[0]);
  if (which == std::string_view::npos) malformed("an escape");
  unescaped_ += kMeant[which];
  rest_.remove_prefix(1);
}

// The opening quote has been taken.
std::string_view JsonTokenizer::take_string() {
  const std::string_view plain = take_plain_text();
  if (take("\"")) return plain;
  const size_t start = unescaped_.size();
  for (unescaped_ += plain; !take("\""); unescaped_ += take_plain_text()) {
    if (!take("\\")) malformed("a closing quote");
    take_escape();
  }
  return std::string_view(unescaped_).substr(start);
}

void JsonTokenizer::add_member(int depth) {
  skip_space();
  if (!take("\"")) malformed("a key");
  keys_.push_back(take_string());
  tokens_.push_back({Kind::kKey, keys_.back()});
  skip_space();
  if (!take(":")) malformed("a colon");
  add_value(depth);
}

void JsonTokenizer::add_container(Kind kind, int depth) {
  if (depth == kDeepestJson) fail<BadJson>("it is nested more than {} deep", kDeepestJson);
  const std::string_view close = kind == Kind::kObject ? "}" : "]";
  const auto first_key = std::ssize(keys_);
  tokens_.push_back({kind, {}});
  skip_space();
  if (!take(close)) {
    do {
      kind == Kind::kObject ? add_member(depth + 1) : add_value(depth + 1);
    } while (take(","));
    if (!take(close)) malformed("a comma or a closing bracket");
  }
  tokens_.push_back({Kind::kEnd, {}});
  const auto by_length = [](std::string_view a, std::string_view b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  };
  std::sort(keys_.begin() + first_key, keys_.end(), by_length);
  if (const auto twice = std::adjacent_find(keys_.begin() + first_key, keys_.end());
      twice != keys_.end()) {
    fail<BadJson>("an object has the key '{}' twice", printable(*twice, 60));
  }
  keys_.resize(first_key);
}

void JsonTokenizer::add_value(int depth) {
  skip_space();
  const std::string_view start = rest_;
  if (take("\"")) {
    tokens_.push_back({Kind::kString, take_string()});
  } else if (take("{") || take("[")) {
    add_container(start[0] == '{' ? Kind::kObject : Kind::kArray, depth);
  } else if (take("true") || take("false")) {
    tokens_.push_back(start[0] == 't' ? JsonToken{Kind::kTrue, "true"}
                                      : JsonToken{Kind::kFalse, "false"});
  } else if (take("null")) {
    tokens_.push_back({Kind::kNull, "null"});
  } else {
    take_number();
    tokens_.push_back({Kind::kNumber, start.substr(0, start.size() - rest_.size())});
  }
  skip_space();
}

std::span<const JsonToken> JsonTokenizer::tokenize(std::string_view object) {
  if (!object.starts_with('{')) throw BadJson("it is not a JSON object");
  if (!is_utf8(object)) throw BadJson("the text is not UTF-8; --encoding names another encoding");
  rest_ = object;
  tokens_.clear();
  keys_.clear();
  // Unescaping only shortens, so this never moves, and tokens may point into it.
  unescaped_.clear();
  unescaped_.reserve(object.size());
  add_value(0);
  if (!rest_.empty()) malformed("the end of the line");
  return tokens_;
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
