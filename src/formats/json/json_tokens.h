#pragma once

#include <cstdint>
#include <memory>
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

constexpr int kDeepestJson = 60;
/// This many readable bytes must follow the text given to JsonTokenizer.
constexpr size_t kJsonPadding = 64;

/// Checks a JSON object and lists its parts. NaN, Infinity and numbers of any length are allowed.
class JsonTokenizer {
 public:
  JsonTokenizer();
  ~JsonTokenizer();

  /// The result is valid until the next call. Throws BadJson.
  std::span<const JsonToken> tokenize(std::string_view object);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Appends the value that starts at `token` as compact JSON, and returns the token after it.
const JsonToken* append_json(std::string& json, const JsonToken* token);

}  // namespace shardsmith
