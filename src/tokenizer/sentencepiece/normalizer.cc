#include "tokenizer/sentencepiece/normalizer.h"

#include <algorithm>

#include "tokenizer/marks.h"

namespace shardsmith::tokenizer {

SentencePieceNormalizer::SentencePieceNormalizer(const SentencePieceFile& model)
    : map_(model.character_map),
      prefix_(model.add_dummy_prefix && !model.whitespace_as_suffix),
      suffix_(model.add_dummy_prefix && model.whitespace_as_suffix),
      squeezes_(model.remove_extra_whitespace),
      has_marks_(model.escape_whitespace) {
  for (const auto& piece : model.pieces) {
    if (piece.type == SentencePieceFile::Piece::Type::kUserDefined) kept_.put(piece.text, 0);
  }
  ascii_.fill(kAsk);
  for (int code = 0; code < kAsk; ++code) {
    const auto byte = static_cast<char>(code);
    bool certain = !kept_.may_start(byte);
    for (int next = 1; next < kAsk; ++next) {
      certain = certain && !map_.has_prefix(std::string{byte, static_cast<char>(next)});
    }
    const std::string_view becomes = next_step({&byte, 1}).replacement;
    if (certain && becomes.size() == 1) ascii_[code] = becomes[0];
  }
}

CharacterMap::Rule SentencePieceNormalizer::next_step(std::string_view text) const {
  if (const Trie::Match match = kept_.longest_match(text, 0)) {
    return {match.end, text.substr(0, match.end)};
  }
  if (const CharacterMap::Rule rule = map_.longest_rule(text); rule.length > 0) return rule;
  const size_t length = character_at(text, 0).length;
  return {length, text.substr(0, length)};
}

void SentencePieceNormalizer::append_mapped(std::string_view text, std::string& result) const {
  // `result` is kept long enough for the rest of the text to be copied.
  size_t length = result.size();
  result.resize(length + text.size());
  bool drops_space = squeezes_;
  for (size_t at = 0; at < text.size();) {
    char* const out = result.data();
    const bool squeezes = squeezes_;
    for (; at + 1 < text.size(); ++at) {
      const uint8_t byte = ascii_[static_cast<uint8_t>(text[at])];
      if (((byte | text[at + 1]) & kAsk) != 0) break;
      out[length] = static_cast<char>(byte);
      const bool squeezed = squeezes & (byte == ' ');
      length += 1 - static_cast<size_t>(squeezed & drops_space);
      drops_space = squeezed;
    }
    auto [used, replacement] = next_step(text.substr(at));
    at += used;
    while (drops_space && replacement.starts_with(' ')) replacement.remove_prefix(1);
    if (replacement.empty()) continue;
    drops_space = squeezes && replacement.ends_with(' ');
    const size_t needed = length + replacement.size() + (text.size() - at);
    if (needed > result.size()) result.resize(needed);
    for (size_t i = 0; i < replacement.size(); ++i) {
      const bool is_mark =
          replacement[i] == kMark[0] && has_marks_ && replacement.substr(i).starts_with(kMark);
      result[length++] = is_mark ? ' ' : replacement[i];
      if (is_mark) i += kMark.size() - 1;
    }
  }
  result.resize(length);
}

void SentencePieceNormalizer::normalize(std::string_view text, std::string& result) const {
  result.clear();
  while (squeezes_ && !text.empty() && next_step(text).replacement == " ") {
    text.remove_prefix(next_step(text).length);
  }
  if (text.empty()) return;
  if (prefix_) result += ' ';
  if (!map_.empty() || squeezes_) {
    append_mapped(text, result);
  } else if (has_marks_) {
    append_with_marks_as_spaces(result, text);
  } else {
    result += text;
  }
  while (squeezes_ && result.ends_with(' ')) result.pop_back();
  if (suffix_) result += ' ';
}

}  // namespace shardsmith::tokenizer
