#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "tokenizer/regex/syntax.h"

namespace shardsmith::tokenizer {

/// Finds a string or a regular expression in valid UTF-8. Copies are cheap. Thread-safe.
class Search {
 public:
  /// The empty string is never found.
  explicit Search(std::string literal);
  /// Throws DataError for a pattern that is wrong or not supported.
  Search(std::string_view pattern, Syntax syntax);

  /// Calls found(begin, end) for each match, from the left. An empty one never follows directly on
  /// another. Throws DataError if a match passes the limits on backtracking.
  void for_each_match(std::string_view text,
                      const std::function<void(size_t, size_t)>& found) const;

  /// Appends the text to `result`, with `content` for each match.
  void replace_all(std::string_view text, std::string_view content, std::string& result) const;

 private:
  class Regex;
  std::string literal_;
  std::shared_ptr<const Regex> regex_;
};

}  // namespace shardsmith::tokenizer
