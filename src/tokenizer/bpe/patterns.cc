#include "tokenizer/bpe/patterns.h"

#include <algorithm>
#include <array>
#include <string>

namespace shardsmith::tokenizer {
namespace {

using Family = Pattern::Family;
using enum Category;

// A set of categories.
using Set = unsigned;
template <Category... kMembers>
constexpr Set kSet = ((1U << static_cast<int>(kMembers)) | ...);
constexpr Set kLetters = kSet<kUpper, kLower, kCaseless>;
constexpr Set kSymbols = kSet<kMark, kOther, kLateNumber>;

class Matcher {
 public:
  Matcher(const Pattern& pattern, std::string_view text, bool goes_on)
      : pattern_(pattern), text_(text), goes_on_(goes_on) {}

  size_t gpt2(size_t at) const {
    if (const size_t end = contraction(at, false); end > at) return end;
    const size_t start = after_space(at);
    for (const Set set : {kLetters, kSet<kNumber>, kSymbols}) {
      if (is(start, set)) return run(start, set);
    }
    return spaces(at, run(at, kSet<kSpace>));
  }

  size_t cl100k(size_t at) const {
    if (const size_t end = contraction(at, true); end > at) return end;
    const Set marks = pattern_.marks_are_letters ? kSet<kMark> : 0;
    for (const size_t start : {after_prefix(at), at}) {
      if (is(start, kLetters | marks)) return run(start, kLetters | marks);
    }
    return non_word(at, kSymbols & ~marks, "\r\n");
  }

  // Capitals and then small letters, or else capitals alone. Caseless ones count as both.
  size_t o200k(size_t at) const {
    constexpr Set kBoth = kSet<kCaseless, kMark>;
    const std::array starts = {after_prefix(at), at};
    for (const size_t start : starts) {
      size_t end = run(start, kSet<kUpper> | kBoth);
      if (is(end, kSet<kLower>)) return contraction(run(end, kSet<kLower> | kBoth), true);
      for (; end > start; end = previous(end)) {
        if (is(previous(end), kBoth)) return contraction(end, true);
      }
    }
    if (is(starts[0], kSet<kUpper>)) return contraction(run(starts[0], kSet<kUpper>), true);
    return non_word(at, kSymbols, "\r\n/");
  }

  size_t digits(size_t at, bool each) const {
    constexpr Set kDigits = kSet<kNumber, kLateNumber>;
    if (!is(at, kDigits)) return run(at, ~kDigits);
    return each ? next(at) : run(at, kDigits);
  }

 private:
  bool is(size_t at, Set set) const {
    return at < text_.size() &&
           (set >> static_cast<int>(categories_[character_at(text_, at).code]) & 1) != 0;
  }
  size_t next(size_t at) const { return at + character_at(text_, at).length; }
  size_t previous(size_t at) const { return character_start(text_, at - 1); }
  size_t run(size_t at, Set set) const {
    while (is(at, set)) at = next(at);
    return at;
  }
  size_t after_space(size_t at) const { return at + (text_[at] == ' ' ? 1 : 0); }
  size_t after_prefix(size_t at) const {
    const bool newline = text_[at] == '\r' || text_[at] == '\n';
    return newline || is(at, kLetters | kSet<kNumber>) ? at : next(at);
  }

  // Where a contraction that starts at `at` ends, or else `at`.
  size_t contraction(size_t at, bool any_case) const {
    if (!pattern_.contractions || at == text_.size() || text_[at] != '\'') return at;
    std::string ending(text_.substr(at + 1, 2));
    // Case folding makes an s of the long s.
    if (any_case && ending == "\u017F") return at + 3;
    for (char& c : ending) c = any_case && c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
    for (const std::string_view known : {"s", "t", "m", "d", "re", "ve", "ll"}) {
      if (ending.starts_with(known)) return at + 1 + known.size();
    }
    return at;
  }

  // A run of white space leaves its last character to the word that follows.
  size_t spaces(size_t at, size_t end) const {
    return end == text_.size() || previous(end) == at ? end : previous(end);
  }

  size_t non_word(size_t at, Set symbols, std::string_view trailers) const {
    size_t end = at;
    for (int i = 0; i < pattern_.digits && is(end, kSet<kNumber>); ++i) end = next(end);
    if (end > at) return end;
    if (is(after_space(at), symbols)) {
      end = text_.find_first_not_of(trailers, run(after_space(at), symbols));
      return std::min(end, text_.size());
    }
    end = run(at, kSet<kSpace>);
    if (pattern_.whole_tail && end == text_.size() && !goes_on_) return end;
    const size_t newline = text_.substr(at, end - at).find_last_of("\r\n");
    return newline != std::string_view::npos ? at + newline + 1 : spaces(at, end);
  }

  const Pattern& pattern_;
  std::string_view text_;
  bool goes_on_;
  Categories categories_;
};

}  // namespace

size_t Pattern::token_end(std::string_view text, size_t at, bool goes_on) const {
  const Matcher matcher(*this, text, goes_on);
  switch (family) {
    case Family::kGpt2:
      return matcher.gpt2(at);
    case Family::kCl100k:
      return matcher.cl100k(at);
    case Family::kO200k:
      return matcher.o200k(at);
    case Family::kBeforeSpaces:
      return std::min(text.find(' ', at + 1), text.size());
    default:
      return matcher.digits(at, family == Family::kEachDigit);
  }
}

std::optional<Pattern> pattern_of_expression(std::string_view expression) {
  if (expression ==
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)") {
    return Pattern{Family::kGpt2};
  }
  const std::string endings = R"((?i:'s|'t|'re|'ve|'m|'ll|'d))";
  const std::string prefix = R"([^\r\n\p{L}\p{N}]?)";
  const std::string capitals = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
  const std::string small = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
  const auto spell = [&](const Pattern& pattern) {
    const bool cased = pattern.family == Family::kO200k;
    std::string text;
    for (const char* counts : {"*+", "+*"}) {
      text.append(prefix).append(capitals).append(1, counts[0]).append(small).append(1, counts[1]);
      text += pattern.contractions ? endings + "?|" : "|";
    }
    if (!cased) {
      text = (pattern.contractions ? endings + "|" : "") + prefix;
      text += pattern.marks_are_letters ? R"([\p{L}\p{M}]+|)" : R"(\p{L}+|)";
    }
    text += pattern.digits == 1 ? R"(\p{N})" : R"(\p{N}{1,)" + std::to_string(pattern.digits) + "}";
    text += pattern.marks_are_letters ? R"(| ?[^\s\p{L}\p{M}\p{N}]+)" : R"(| ?[^\s\p{L}\p{N}]+)";
    return text + (cased ? R"([\r\n/]*)" : R"([\r\n]*)") + R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  };
  for (const int digits : {1, 2, 3}) {
    for (const bool contractions : {true, false}) {
      for (const Pattern pattern : {Pattern{Family::kCl100k, digits, contractions},
                                    Pattern{Family::kCl100k, digits, contractions, true},
                                    Pattern{Family::kO200k, digits, contractions}}) {
        if (spell(pattern) == expression) return pattern;
      }
    }
  }
  return std::nullopt;
}

CutRule sure_cuts(std::span<const Pattern> patterns) {
  using Kinds = CutRule::Kinds;
  using enum Kind;
  const auto first = std::ranges::find(patterns, false, &Pattern::is_local);
  const Family family = first->family;
  CutRule rule;
  if (std::ranges::count(patterns.begin(), first, Family::kBeforeSpaces, &Pattern::family) > 0) {
    return rule;
  }
  const Kinds symbols = {kApostrophe, kSlash, Kind::kOther};
  const Kinds white = {Kind::kSpace, kNewline, kBlank, kUnsure};
  rule.cut_between({kLetter}, {kDigit, Kind::kSpace, kNewline, kBlank, kSlash, Kind::kOther});
  rule.cut_between({kDigit}, {kLetter, Kind::kSpace, kNewline, kBlank});
  rule.cut_between({kDigit}, symbols);
  rule.cut_between(symbols, {kDigit, Kind::kSpace, kBlank});
  rule.cut_between({Kind::kMark}, {kDigit, Kind::kSpace, kBlank});
  rule.cut_between({kNewline}, {kLetter, kDigit, kApostrophe, Kind::kOther});
  rule.cut_ahead_of_word(white, {Kind::kSpace, kBlank});
  rule.set_word_starts({kLetter, kApostrophe, kSlash, Kind::kOther, Kind::kMark});
  // Where digits have been split off, the white space before one ends a text and stays whole.
  if (first == patterns.begin()) rule.set_word_starts({kDigit});
  if (family != Family::kO200k) {
    rule.cut_between({kLetter}, {kApostrophe});
    rule.cut_between({kNewline}, {kSlash});
  }
  if (family == Family::kGpt2) {
    rule.cut_between({kApostrophe, kSlash, Kind::kOther, Kind::kMark}, {kNewline});
    rule.cut_between({kSlash, Kind::kOther, Kind::kMark, kBlank}, {kLetter});
    rule.cut_ahead_of_word(white, {kNewline});
  }
  return rule;
}

}  // namespace shardsmith::tokenizer
