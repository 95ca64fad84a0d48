#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "columns/batch.h"
#include "formats/json/json_tokens.h"

namespace shardsmith {

/// A value has no place in its column without loss.
class JsonConflict : public DataError {
 public:
  using DataError::DataError;
  std::string column;
};

/// Turns JSON objects into columns of the narrowest lossless types, in order of first appearance.
class JsonColumns {
 public:
  /// A column for which `as_text` is true holds strings as they are and other values as JSON.
  explicit JsonColumns(std::function<bool(std::string_view)> as_text);
  ~JsonColumns();

  /// After a JsonConflict the object is of no further use.
  void append(std::span<const JsonToken> object);
  BatchPtr finish();

 private:
  class Column;
  std::function<bool(std::string_view)> as_text_;
  size_t fields_ = 0;
  std::unique_ptr<Column> root_;
};

}  // namespace shardsmith
