#include "formats/numpy/literal.h"

#include <charconv>

#include "base/fail.h"
#include "base/text.h"
#include "base/utf8.h"

namespace shardsmith {
namespace {

[[noreturn]] void malformed() { throw DataError("its description of the dtype is malformed"); }

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Literal whole() {
    Literal result = value(0);
    if (!trim(rest_).empty()) malformed();
    return result;
  }

 private:
  bool take(std::string_view word) {
    rest_ = trim(rest_);
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }

  template <typename Number>
  Number take_number(size_t most_digits, int base) {
    Number number = 0;
    const std::string_view digits = rest_.substr(0, most_digits);
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
    if (error != std::errc()) malformed();
    rest_.remove_prefix(end - digits.begin());
    return number;
  }

  char take_character() {
    if (rest_.empty()) malformed();
    const char c = rest_[0];
    rest_.remove_prefix(1);
    return c;
  }

  Literal text(char quote) {
    Literal result{Literal::Kind::kText};
    for (char c = take_character(); c != quote; c = take_character()) {
      if (c != '\\') {
        result.text += c;
      } else if (c = take_character(); c == 'x' || c == 'u' || c == 'U') {
        const size_t digits = c == 'x' ? 2 : (c == 'u' ? 4 : 8);
        append_utf8(result.text, take_number<uint32_t>(digits, 16) % 0x110000);
      } else {
        const size_t which = std::string_view("nrt").find(c);
        result.text += which == std::string_view::npos ? c : "\n\r\t"[which];
      }
    }
    if (!is_utf8(result.text)) malformed();
    return result;
  }

  Literal items(Literal::Kind kind, std::string_view close, int depth) {
    Literal result{kind};
    while (!take(close)) {
      result.items.push_back(value(depth + 1));
      const bool is_key = kind == Literal::Kind::kDict && result.items.size() % 2 == 1;
      if (!take(is_key ? ":" : ",") && (is_key || !rest_.starts_with(close))) malformed();
    }
    if (kind == Literal::Kind::kDict && result.items.size() % 2 == 1) malformed();
    return result;
  }

  Literal value(int depth) {
    if (depth > 64) malformed();
    if (take("[")) return items(Literal::Kind::kList, "]", depth);
    if (take("(")) return items(Literal::Kind::kTuple, ")", depth);
    if (take("{")) return items(Literal::Kind::kDict, "}", depth);
    if (take("'") || take("u'")) return text('\'');
    if (take("\"")) return text('"');
    if (take("True")) return {.number = 1};
    if (take("False") || take("None")) return {};
    Literal result{.number = take_number<int64_t>(20, 10)};
    take("L");  // Python 2
    return result;
  }

  std::string_view rest_;
};

}  // namespace

const Literal& Literal::at(size_t position) const {
  if (position >= items.size()) malformed();
  return items[position];
}

const Literal* Literal::find(std::string_view key) const {
  for (size_t i = 0; kind == Literal::Kind::kDict && i < items.size(); i += 2) {
    if (items[i].text == key) return &items[i + 1];
  }
  return nullptr;
}

const Literal& Literal::at(std::string_view key) const {
  if (find(key) == nullptr) fail<DataError>("its description lacks '{}'", key);
  return *find(key);
}

std::vector<int64_t> Literal::shape() const {
  if (kind == Literal::Kind::kNumber) return {number};
  if (kind != Literal::Kind::kTuple && kind != Literal::Kind::kList) malformed();
  std::vector<int64_t> extents;
  for (const Literal& item : items) {
    if (item.kind != Literal::Kind::kNumber) malformed();
    extents.push_back(item.number);
  }
  return extents;
}

Literal parse_literal(std::string_view text) { return Parser(text).whole(); }

std::string python_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    if (c == '\'' || c == '\\') quoted += '\\';
    quoted += static_cast<uint8_t>(c) < ' ' ? fmt::format("\\x{:02x}", int{c}) : std::string(1, c);
  }
  return quoted + "'";
}

}  // namespace shardsmith
