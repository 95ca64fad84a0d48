#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "base/sixteen_bytes.h"
#include "base/utf8.h"
#include "tokenizer/marks.h"
#include "tokenizer/sentencepiece/character_map.h"
#include "tokenizer/sentencepiece/models.h"
#include "tokenizer/trie.h"

namespace shardsmith::tokenizer {
namespace {

class Normalizer {
 public:
  explicit Normalizer(const SentencePieceFile& model)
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
    size_t exceptions = 0;
    for (uint8_t code = ' '; code <= '~'; ++code) {
      if (ascii_[code] != code)
        exceptions_[exceptions++ % exceptions_.size()] = SixteenBytes{} + code;
    }
    keeps_printable_ = exceptions <= exceptions_.size();
    if (!map_.empty() || squeezes_) find_traits(model);
  }

  // Replaces the contents of `result`.
  void normalize(std::string_view text, std::string& result) const {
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

 private:
  void find_traits(const SentencePieceFile& model) {
    traits_.resize(kTabled + 1);
    std::fill_n(traits_.begin(), 0x80, kMayChange);
    traits_[kTabled] = kMayChange | kContinuesRule;
    traits_[character_at(kSpaceMark, 0).code] = kMayChange;
    for (const auto& piece : model.pieces) {
      if (piece.type != SentencePieceFile::Piece::Type::kUserDefined) continue;
      traits_[std::min(character_at(piece.text, 0).code, kTabled)] |= kMayChange;
    }
    std::string character;
    for (uint32_t code = 0x80; code < kTabled; ++code) {
      character.clear();
      append_utf8(character, code);
      const CharacterMap::Opening opening =
          map_.opening(character, [&](uint32_t next) { traits_[next] |= kContinuesRule; });
      if (opening == CharacterMap::Opening::kWholeRule) traits_[code] |= kMayChange;
      if (opening == CharacterMap::Opening::kLongerRule) traits_[code] |= kOpensRule;
    }
  }

  // Copies printable ASCII that stays as it is, and returns how much. It stops before two spaces,
  // and leaves at least two bytes. It may write as many bytes as the text has.
  size_t copy_printable(std::string_view text, char* out) const {
    const auto exceptions = exceptions_;
    size_t at = 0;
    for (size_t kept = 16; kept == 16 && at + 18 <= text.size(); at += kept) {
      const SixteenBytes bytes = load_sixteen(&text[at]);
      const SixteenBytes next = load_sixteen(&text[at + 1]);
      std::memcpy(out + at, &bytes, sizeof bytes);
      auto stops =
          (bytes < ' ') | (bytes > '~') | (next >= kAsk) | ((bytes == ' ') & (next == ' '));
      for (const SixteenBytes exception : exceptions) stops |= bytes == exception;
      kept = first_true(stops);
    }
    return at;
  }

  // Where the characters outside ASCII from `at` on end that surely stay as they are.
  size_t end_of_unchanged(std::string_view text, size_t at) const {
    const uint8_t* const traits = traits_.data();
    Character character = character_at(text, at);
    uint8_t own = traits[std::min(character.code, kTabled)];
    while (at + character.length < text.size()) {
      const Character next = character_at(text, at + character.length);
      const uint8_t following = traits[std::min(next.code, kTabled)];
      static_assert(kContinuesRule >> 1 == kOpensRule);
      if ((own & (kMayChange | (following >> 1 & kOpensRule))) != 0) break;
      at += character.length;
      character = next;
      own = following;
    }
    return at;
  }

  CharacterMap::Rule next_step(std::string_view text) const {
    if (const Trie::Match match = kept_.longest_match(text, 0)) {
      return {match.end, text.substr(0, match.end)};
    }
    if (const CharacterMap::Rule rule = map_.longest_rule(text); rule.length > 0) return rule;
    const size_t length = character_at(text, 0).length;
    return {length, text.substr(0, length)};
  }

  void append_mapped(std::string_view text, std::string& result) const {
    // `result` is kept long enough for the rest of the text to be copied.
    size_t length = result.size();
    result.resize(length + text.size());
    bool drops_space = squeezes_;
    for (size_t at = 0; at < text.size();) {
      char* const out = result.data();
      const bool squeezes = squeezes_;
      for (; at + 1 < text.size(); ++at) {
        if (keeps_printable_ && !drops_space && static_cast<uint8_t>(text[at]) < kAsk) {
          const size_t copied = copy_printable(text.substr(at), out + length);
          at += copied;
          length += copied;
          drops_space = copied > 0 && squeezes && text[at - 1] == ' ';
        }
        const uint8_t byte = ascii_[static_cast<uint8_t>(text[at])];
        if (((byte | text[at + 1]) & kAsk) != 0) break;
        out[length] = static_cast<char>(byte);
        const bool squeezed = squeezes & (byte == ' ');
        length += 1 - static_cast<size_t>(squeezed & drops_space);
        drops_space = squeezed;
      }
      if (const size_t end = end_of_unchanged(text, at); end > at) {
        length += text.copy(out + length, end - at, at);
        at = end;
        drops_space = false;
        continue;
      }
      auto [used, replacement] = next_step(text.substr(at));
      at += used;
      while (drops_space && replacement.starts_with(' ')) replacement.remove_prefix(1);
      if (replacement.empty()) continue;
      drops_space = squeezes && replacement.ends_with(' ');
      const size_t needed = length + replacement.size() + (text.size() - at);
      if (needed > result.size()) {
        check_normalized(needed, most_normalized(text.size()));
        result.resize(needed);
      }
      for (size_t i = 0; i < replacement.size(); ++i) {
        const bool is_mark = replacement[i] == kSpaceMark[0] && has_marks_ &&
                             replacement.substr(i).starts_with(kSpaceMark);
        result[length++] = is_mark ? ' ' : replacement[i];
        if (is_mark) i += kSpaceMark.size() - 1;
      }
    }
    result.resize(length);
  }

  CharacterMap map_;
  /// User-defined symbols, which no rule changes.
  Trie kept_;
  bool prefix_;
  bool suffix_;
  bool squeezes_;
  bool has_marks_;
  /// What an ASCII byte becomes when ASCII follows it, or kAsk if that is not one certain byte.
  static constexpr uint8_t kAsk = 0x80;
  std::array<uint8_t, 256> ascii_;
  /// Whether printable ASCII stays, but for a few bytes such as those that open user-defined
  /// symbols.
  bool keeps_printable_;
  std::array<SixteenBytes, 3> exceptions_{};

  /// By character. Those from kTabled on share one entry.
  static constexpr uint32_t kTabled = 0x10000;
  static constexpr uint8_t kMayChange = 1;
  static constexpr uint8_t kOpensRule = 2;
  static constexpr uint8_t kContinuesRule = 4;
  std::vector<uint8_t> traits_;
};

}  // namespace

Model with_normalizer(const SentencePieceFile& file, Model rest) {
  return [normalizer = Normalizer(file), rest = std::move(rest)](std::string_view text,
                                                                 Workspace& workspace, Ids& ids) {
    normalizer.normalize(text, workspace.texts[0]);
    rest(workspace.texts[0], workspace, ids);
  };
}

}  // namespace shardsmith::tokenizer
