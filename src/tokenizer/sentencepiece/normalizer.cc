#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "base/sixteen_bytes.h"
#include "base/text.h"
#include "base/utf8.h"
#include "tokenizer/marks.h"
#include "tokenizer/sentencepiece/models.h"
#include "tokenizer/trie.h"

namespace shardsmith::tokenizer {
namespace {

// A SentencePiece model's own rules of normalization: a double-array trie in the layout of
// darts-clone, whose values are the places of replacement strings.
//
// The blob is the trie's size in 4 bytes, the trie, and the replacements. A unit of the trie holds
// its label in the low byte, "has a value" in bit 8, and from bit 10 the offset of its children,
// which bit 9 multiplies by 256. The value is the child with the label 0, marked by bit 31.
class CharacterMap {
 public:
  struct Rule {
    /// Zero if no rule matches.
    size_t length = 0;
    std::string_view replacement;
  };

  // An empty blob has no rules.
  explicit CharacterMap(std::string_view blob) {
    if (blob.empty()) return;
    uint32_t bytes = 0;
    if (blob.size() > sizeof bytes) std::memcpy(&bytes, blob.data(), sizeof bytes);
    if (bytes == 0 || bytes % sizeof bytes != 0 || bytes >= blob.size() - sizeof bytes) damaged();
    units_.resize(bytes / sizeof bytes);
    std::memcpy(units_.data(), blob.data() + sizeof bytes, bytes);
    replacements_ = blob.substr(sizeof bytes + bytes);
    if (replacements_.back() != '\0' || !is_utf8(replacements_)) damaged();
  }

  bool empty() const { return units_.empty(); }

  // The longest rule that starts the text.
  Rule longest_rule(std::string_view text) const {
    // Real rules have ten bytes. The limit keeps a trie with a loop from being quadratic.
    constexpr size_t kLongestRule = 1024;
    size_t length = 0;
    uint32_t leaf = 0;
    uint32_t node = 0;
    for (size_t i = 0;
         !empty() && i < std::min(text.size(), kLongestRule) && step(node, text[i]);) {
      ++i;
      if (!ends_rule(node)) continue;
      length = i;
      leaf = node ^ offset_of(units_[node]);
    }
    if (length == 0) return {};
    const size_t place = leaf < units_.size() ? units_[leaf] & ~kIsValue : SIZE_MAX;
    if (place >= replacements_.size() || is_continuation(replacements_[place]) ||
        (length < text.size() && is_continuation(text[length]))) {
      damaged();
    }
    return {length, &replacements_[place]};
  }

  // Whether some rule starts with these bytes.
  bool has_prefix(std::string_view bytes) const {
    uint32_t node = 0;
    return !empty() && std::ranges::all_of(bytes, [&](char byte) { return step(node, byte); });
  }

  enum class Opening : uint8_t { kNoRule, kWholeRule, kLongerRule };

  // What rules start with a character. If only longer ones do, calls follows(code) for each
  // character of up to three bytes that comes next in one.
  template <typename Follows>
  Opening opening(std::string_view character, const Follows& follows) const {
    uint32_t node = 0;
    for (const char byte : character) {
      if (empty() || !step(node, byte)) return Opening::kNoRule;
      if (ends_rule(node)) return Opening::kWholeRule;
    }
    std::string next;
    return list_characters(node, next, follows) ? Opening::kLongerRule : Opening::kWholeRule;
  }

 private:
  static constexpr uint32_t kIsValue = 1U << 31;

  [[noreturn]] static void damaged() {
    throw DataError("the tokenizer's precompiled_charsmap is damaged");
  }
  static uint32_t offset_of(uint32_t unit) { return (unit >> 10) << ((unit >> 6) & 8); }

  bool ends_rule(uint32_t node) const { return (units_[node] >> 8 & 1) != 0; }

  // `start` holds the bytes of a character that led to the node. Returns false if a rule ends
  // within one.
  template <typename Visit>
  bool list_characters(uint32_t node, std::string& start, const Visit& visit) const {
    if (!start.empty()) {
      if (std::ssize(start) >= std::countl_one(static_cast<uint8_t>(start[0]))) {
        visit(character_at(start, 0).code);
        return true;
      }
      if (ends_rule(node)) return false;
    }
    for (int byte = start.empty() ? 0 : 0x80; byte < (start.empty() ? 0xF0 : 0xC0); ++byte) {
      const auto label = static_cast<char>(byte);
      uint32_t child = node;
      if (!step(child, label) || is_continuation(label) == start.empty()) continue;
      start += label;
      if (!list_characters(child, start, visit)) return false;
      start.pop_back();
    }
    return true;
  }

  // Moves to a node's child, if it has one by that byte.
  bool step(uint32_t& node, char byte) const {
    const auto label = static_cast<uint8_t>(byte);
    node ^= offset_of(units_[node]) ^ label;
    return node < units_.size() && (units_[node] & (kIsValue | 0xFF)) == label;
  }

  std::vector<uint32_t> units_;
  /// Each ends with NUL.
  std::string replacements_;
};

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
      if (needed > result.size()) result.resize(needed);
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
