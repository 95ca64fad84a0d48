#pragma once

// Finds the places at which a text is cut into the words that the cache holds. A rule looks only at
// the kinds of the characters around a place, so that SIMD can apply it to many places at once.

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "tokenizer/unicode/unicode.h"
#include "tokenizer/words/joins.h"

namespace shardsmith::tokenizer {

/// A rule can cut before only the first eight.
enum class Kind : uint8_t {
  kLetter,
  kDigit,
  kSpace,
  /// CR or LF.
  kNewline,
  /// Other ASCII white space.
  kBlank,
  kApostrophe,
  kSlash,
  kOther,
  kMark,
  /// White space outside ASCII, late numbers, and what lies beyond the ends of the text.
  kUnsure,
};

struct CutRule {
  using Kinds = std::initializer_list<Kind>;
  using Table = std::array<uint8_t, 16>;

  void cut_between(Kinds before, Kinds after);
  /// The same, but only where one of the `word_starts` follows `after`, which is ASCII.
  void cut_ahead_of_word(Kinds before, Kinds after);
  void set_word_starts(Kinds kinds);

  /// The rule keeps the pointer, and nothing may be added to the joins afterwards.
  void set_veto(const Joins* joins);

  /// Proposes cuts wherever words usually end, and lets the vocabulary veto them. Without
  /// `cuts_between_others`, a run of punctuation and of characters outside ASCII is one word.
  static CutRule by_vocabulary(const Joins* joins, bool cuts_between_others = true);

  /// For each kind before a place, a bit for each kind after it.
  Table between{};
  Table ahead_of_word{};
  Table word_starts{};
  /// With one, every character outside ASCII counts as kOther.
  const Joins* veto = nullptr;
  /// Like `between`: the kinds between which the veto is ever used.
  Table vetoed{};
};

inline Kind kind_of(uint32_t code, Category category) {
  if (is_letter(category)) return Kind::kLetter;
  if (category == Category::kNumber) return Kind::kDigit;
  if (category == Category::kMark) return Kind::kMark;
  if (code >= 0x80) return category == Category::kOther ? Kind::kOther : Kind::kUnsure;
  if (code == ' ') return Kind::kSpace;
  if (code == '\r' || code == '\n') return Kind::kNewline;
  if (category == Category::kSpace) return Kind::kBlank;
  if (code == '/') return Kind::kSlash;
  return code == '\'' ? Kind::kApostrophe : Kind::kOther;
}

constexpr size_t kCutWindow = 1024;
using CutList = std::array<uint16_t, kCutWindow + 16>;

/// Lists the cuts among the kCutWindow places from `begin`, counted from there, and returns how
/// many there are. The text is valid UTF-8, and its two ends are no cuts.
size_t find_cuts(const CutRule& rule, std::string_view text, size_t begin, CutList& cuts);

/// The same without SIMD.
size_t find_cuts_plainly(const CutRule& rule, std::string_view text, size_t begin, CutList& cuts);

}  // namespace shardsmith::tokenizer
