#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardsmith/error.h"

namespace shardsmith {

struct JsonToken {
  enum class Kind : uint8_t { kNull, kTrue, kFalse, kNumber, kString, kKey, kArray, kObject, kEnd };
  Kind kind;
  /// A string or key without its escapes, or a number as it was written.
  std::string_view text;
};

class BadJson : public DataError {
 public:
  using DataError::DataError;
};

/// Checks a JSON object and lists its parts. NaN, Infinity and numbers of any length are allowed.
class JsonTokenizer {
 public:
  /// The result is valid until the next call. Throws BadJson.
  std::span<const JsonToken> tokenize(std::string_view object);

 private:
  void add_value(int depth);
  void add_container(JsonToken::Kind kind, int depth);
  void add_member(int depth);
  std::string_view take_string();
  std::string_view take_plain_text();
  void take_escape();
  uint32_t take_code_unit();
  void take_number();
  void take_digits();
  bool take(std::string_view word);
  void skip_space();
  [[noreturn]] void malformed(std::string_view wanted) const;

  std::string_view rest_;
  std::vector<JsonToken> tokens_;
  /// Of the objects that are open.
  std::vector<std::string_view> keys_;
  std::string unescaped_;
};

/// Appends the value that starts at `token` as compact JSON, and returns the token after it.
const JsonToken* append_json(std::string& json, const JsonToken* token);

}  // namespace shardsmith
