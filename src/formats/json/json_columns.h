#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "columns/batch.h"
#include "formats/json/json_tokens.h"

namespace shardsmith {

/// The most keys, at all depths together, in one batch.
constexpr size_t kMostJsonFields = 10'000;

/// A value has no place in its column without loss.
class JsonConflict : public DataError {
 public:
  using DataError::DataError;
  std::string column;
};

/// A generous guess, from a sixteenth of the text, at how many different keys it has.
int64_t guess_key_count(std::string_view json);

/// Turns JSON objects into columns of the narrowest lossless types, in order of first appearance.
class JsonColumns {
 public:
  /// A column for which `as_text` is true holds strings as they are and other values as JSON.
  /// With `types_only` no nulls are stored, and only the schema of the result is of use.
  explicit JsonColumns(std::function<bool(std::string_view)> as_text, bool types_only = false);
  ~JsonColumns();

  /// After a JsonConflict the object is of no further use.
  void append(std::span<const JsonToken> object);
  BatchPtr finish();

 private:
  class Column;
  std::function<bool(std::string_view)> as_text_;
  bool types_only_;
  size_t fields_ = 0;
  std::unique_ptr<Column> root_;
};

}  // namespace shardsmith
