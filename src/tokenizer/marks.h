#pragma once

// SentencePiece and its descendants write a space as the mark U+2581. We do the opposite, turning
// marks into spaces in both the vocabulary and the text, so that ordinary text needs no rewriting.

#include <optional>
#include <string>
#include <string_view>

namespace shardsmith::tokenizer {

constexpr std::string_view kSpaceMark = "\xE2\x96\x81";

inline void append_with_marks_as_spaces(std::string& result, std::string_view text) {
  size_t copied = 0;
  // The middle byte is the rarest of the three.
  for (size_t at = text.find(kSpaceMark[1], 1); at != std::string_view::npos;
       at = text.find(kSpaceMark[1], at + 1)) {
    if (text.substr(at - 1, kSpaceMark.size()) != kSpaceMark) continue;
    result += text.substr(copied, at - 1 - copied);
    result += ' ';
    copied = at + 2;
  }
  result += text.substr(copied);
}

/// How a token looks in such text. One with a true space can never be met.
inline std::optional<std::string> with_marks_as_spaces(std::string_view token) {
  if (token.find(' ') != std::string_view::npos) return std::nullopt;
  std::string result;
  append_with_marks_as_spaces(result, token);
  return result;
}

}  // namespace shardsmith::tokenizer
