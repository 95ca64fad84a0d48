#include "tokenizer/regex/syntax.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "tokenizer/model.h"

namespace shardsmith::tokenizer {
namespace {

CodeSet just(uint32_t code) { return {code, code}; }

// Methods that return bool say whether what they have read can match the empty text.
class ExpressionParser {
 public:
  ExpressionParser(std::string_view pattern, Syntax syntax)
      : pattern_(pattern), rest_(pattern), oniguruma_(syntax == Syntax::kOniguruma) {}

  Expression parse() && {
    if (rest_.size() > kLongestPattern) lack("more than 16 KiB");
    any_case_ = take("(?i)");
    alternatives(0);
    if (!rest_.empty()) lack("a stray ')'");
    return std::move(expression_);
  }

 private:
  [[noreturn]] void lack(std::string_view feature) const { refuse_pattern(pattern_, feature); }
  void check_depth(int depth) const {
    if (depth > 32) lack("brackets nested more than 32 deep");
  }

  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }
  uint32_t take_character() {
    if (rest_.empty()) lack("an early end");
    const auto [code, length] = character_at(rest_, 0);
    rest_.remove_prefix(length);
    return code;
  }
  std::string_view take_until_brace() {
    const size_t end = rest_.find('}');
    if (end == std::string_view::npos) lack("an unclosed '{'");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }
  uint32_t number(std::string_view digits, int base, uint32_t most) const {
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
    if (error != std::errc() || end != digits.end() || value > most) {
      lack("the number '" + printable(digits) + "'");
    }
    return value;
  }

  // Each Expression::kSet in the text stands for the set.
  void write(std::string_view text, const CodeSet& set = {}) {
    expression_.skeleton += text;
    const size_t uses = std::ranges::count(text, Expression::kSet);
    if (uses == 0) return;
    std::vector<CodeSet>& sets = expression_.sets;
    const size_t place = std::ranges::find(sets, set) - sets.begin();
    if (place == sets.size()) sets.push_back(set);
    if (sets.size() > 512) lack("more than 512 different characters and classes");
    expression_.uses.insert(expression_.uses.end(), uses, place);
  }

  bool alternatives(int depth) {
    check_depth(depth);
    for (bool any_empty = false;; write("|")) {
      bool empty = true;
      while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') empty &= repeated(depth);
      any_empty |= empty;
      if (!take("|")) return any_empty;
    }
  }

  bool repeated(int depth) {
    const size_t start = expression_.skeleton.size();
    bool empty = atom(depth);
    for (int count = 0; !rest_.empty(); ++count) {
      const std::optional<std::string> counts = take_counts();
      if (!counts && std::string_view("?*+").find(rest_[0]) == std::string_view::npos) break;
      std::string quantifier = counts ? *counts : std::string(1, take_character());
      // Engines differ on when such a loop ends.
      if (empty && quantifier != "?") lack("a repeat of what may be empty");
      if (count > 0) {
        if (!oniguruma_ || count > 4) lack("a repeat of a repeat");
        expression_.skeleton.insert(start, "(?:") += ')';
      }
      empty = quantifier == "?" || quantifier == "*" || quantifier.starts_with("{0,") ||
              quantifier == "{0}";
      if (take("?")) {
        if (counts && counts->find(',') == std::string::npos) lack("'?' after an exact count");
        quantifier += '?';
      } else if (!(counts && oniguruma_) && take("+")) {
        quantifier += '+';
      }
      write(quantifier);
    }
    return empty;
  }

  // A brace that opens no counts is a plain character.
  std::optional<std::string> take_counts() {
    if (rest_[0] != '{') return std::nullopt;
    const size_t end = rest_.find_first_not_of("0123456789,", 1);
    if (end == 1 || end == std::string_view::npos || rest_[end] != '}') return std::nullopt;
    take("{");
    const std::string_view counts = take_until_brace();
    const size_t comma = counts.find(',');
    const uint32_t least = comma == 0 ? 0 : number(counts.substr(0, comma), 10, UINT16_MAX);
    if (comma == std::string_view::npos) return fmt::format("{{{}}}", least);
    if (comma > 0 && comma + 1 == counts.size()) return fmt::format("{{{},}}", least);
    return fmt::format("{{{},{}}}", least, number(counts.substr(comma + 1), 10, UINT16_MAX));
  }

  bool atom(int depth) {
    if (take("(")) return group(depth);
    if (assertion()) return true;
    if (std::string_view("?*+").find(rest_[0]) != std::string_view::npos) {
      lack("a repeat of nothing");
    }
    if (take(".")) {
      write("@", ~just('\n'));
    } else if (take("[")) {
      write("@", bracketed(depth));
    } else if (const std::optional<CodeSet> set = escaped_class(false)) {
      write("@", *set);
    } else {
      write("@", cased(just(literal(false))));
    }
    return false;
  }

  bool assertion() {
    if (take("^")) {
      write(oniguruma_ ? R"((?:\A|(?<=\n)(?!\z)))" : R"(\A)");
    } else if (take("$")) {
      write(oniguruma_ ? R"((?=\n|\z))" : R"(\z)");
    } else if (take(R"(\A)")) {
      write(R"(\A)");
    } else if (take(R"(\z)")) {
      write(R"(\z)");
    } else if (rest_.starts_with(R"(\b{)")) {
      lack(R"(\b{...})");
    } else if (take(R"(\b)")) {
      write("(?:(?<=@)(?!@)|(?<!@)(?=@))", word_characters(false));
    } else if (take(R"(\B)")) {
      write("(?:(?<=@)(?=@)|(?<!@)(?!@))", word_characters(false));
    } else {
      return false;
    }
    return true;
  }

  bool group(int depth) {
    const bool outer_case = any_case_;
    std::string_view opening = "?:";
    if (take("?i:")) {
      any_case_ = true;
    } else if (take("?-i:")) {
      any_case_ = false;
    } else if (rest_.starts_with('?')) {
      const auto known = {"?:", "?>", "?=", "?!", "?<=", "?<!"};
      const auto* const found = std::ranges::find_if(known, [&](auto text) { return take(text); });
      if (found == known.end()) lack("the group '(" + printable(rest_.substr(0, 3)) + "'");
      opening = *found;
    }
    write("(");
    write(opening);
    const bool empty = alternatives(depth + 1);
    if (!take(")")) lack("an unclosed '('");
    write(")");
    any_case_ = outer_case;
    return empty || (opening != "?:" && opening != "?>");
  }

  CodeSet cased(const CodeSet& set) const { return any_case_ ? set.in_any_case() : set; }

  CodeSet word_characters(bool in_brackets) const {
    static const CodeSet words = CodeSet::with(Trait::kWord);
    if (!oniguruma_) return words;
    const CodeSet set = words & ~CodeSet(0x200C, 0x200D);
    // There Oniguruma asks a table of Latin-1, which has these numbers too.
    return in_brackets ? set : set | CodeSet(0xB2, 0xB3) | just(0xB9) | CodeSet(0xBC, 0xBE);
  }

  std::optional<CodeSet> escaped_class(bool in_brackets) {
    if (rest_.size() < 2 || rest_[0] != '\\' ||
        std::string_view("dDhHpPsSwW").find(rest_[1]) == std::string_view::npos) {
      return std::nullopt;
    }
    take("\\");
    const uint32_t letter = take_character();
    const auto named = [&](std::string_view name) {
      const std::optional<CodeSet> set = CodeSet::named(name);
      if (!set) lack("the property '" + printable(name) + "'");
      return *set;
    };
    CodeSet set;
    switch (letter | 0x20) {
      case 'd':
        set = named("Nd");
        break;
      case 'h':
        set = CodeSet('0', '9') | CodeSet('A', 'F') | CodeSet('a', 'f');
        break;
      case 's':
        set = named("Z") | CodeSet('\t', '\r') | just(0x85);
        break;
      case 'w':
        set = word_characters(in_brackets);
        break;
      default:
        if (!take("{")) lack(R"(\p without braces)");
        set = cased(named(take_until_brace()));
    }
    return letter < 'a' ? ~set : set;
  }

  uint32_t literal(bool in_brackets) {
    if (!take("\\")) return take_character();
    const uint32_t code = take_character();
    if (code >= 0x80) return code;
    const auto letter = static_cast<char>(code);
    if (letter == 'x' || letter == 'u') {
      if (take("{")) return number(take_until_brace(), 16, 0x10FFFF);
      const size_t digits = letter == 'x' ? 2 : 4;
      if (rest_.size() < digits) lack("an early end");
      return number(std::exchange(rest_, rest_.substr(digits)).substr(0, digits), 16, 0xFFFF);
    }
    if (const size_t place = std::string_view("abtnvfre").find(letter); place < 8) {
      return "\a\b\t\n\v\f\r\x1B"[place];
    }
    const bool is_edge = !oniguruma_ && !in_brackets && (letter == '<' || letter == '>');
    if (std::isalnum(letter) != 0 || is_edge) lack(std::string("the escape \\") + letter);
    return code;
  }

  CodeSet bracketed(int depth) {
    check_depth(depth);
    const bool negated = take("^");
    CodeSet set = members(depth, true);
    while (take("&&")) set = set & members(depth, false);
    take("]");
    return negated ? ~set : set;
  }

  // Up to the closing bracket or an intersection.
  CodeSet members(int depth, bool opens) {
    CodeSet set;
    CodeSet literals;
    for (; (opens || !rest_.starts_with(']')) && !rest_.starts_with("&&"); opens = false) {
      for (const std::string_view unsure : {"[:", "--", "~~"}) {
        if (rest_.starts_with(unsure)) lack(fmt::format("'{}' in a class", unsure));
      }
      if (take("[")) {
        set = set | bracketed(depth + 1);
      } else if (const std::optional<CodeSet> escaped = escaped_class(true)) {
        set = set | *escaped;
      } else {
        const uint32_t first = literal(true);
        const bool is_range = !rest_.starts_with("-]") && !rest_.starts_with("--") && take("-");
        const uint32_t last = is_range ? literal(true) : first;
        if (last < first) lack("a range that descends");
        literals = literals | CodeSet(first, last);
      }
    }
    return set | cased(literals);
  }

  std::string_view pattern_;
  std::string_view rest_;
  bool oniguruma_;
  bool any_case_ = false;
  Expression expression_;
};

}  // namespace

Expression parse_expression(std::string_view pattern, Syntax syntax) {
  return ExpressionParser(pattern, syntax).parse();
}

void refuse_pattern(std::string_view pattern, std::string_view feature) {
  refuse(fmt::format("{} in the pattern {}", feature, printable(pattern)));
}

}  // namespace shardsmith::tokenizer
