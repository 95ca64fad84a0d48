#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/unicode/code_set.h"

namespace shardsmith::tokenizer {

/// The two that a tokenizer.json may use, as tokenizers 1.0 reads them.
enum class Syntax : uint8_t { kOniguruma, kFancyRegex };

/// A regular expression in PCRE2's syntax, but for its characters and classes.
struct Expression {
  /// Each kSet in it stands for the next of `uses`.
  std::string skeleton;
  static constexpr char kSet = '@';
  /// Places in `sets`, which are distinct.
  std::vector<size_t> uses;
  std::vector<CodeSet> sets;
};

constexpr size_t kLongestPattern = 16 << 10;

/// Refuses by name whatever the engines that tokenizers has used do not agree on with each other or
/// with PCRE2, and patterns past the limits. The pattern is valid UTF-8.
Expression parse_expression(std::string_view pattern, Syntax syntax);

[[noreturn]] void refuse_pattern(std::string_view pattern, std::string_view feature);

}  // namespace shardsmith::tokenizer
