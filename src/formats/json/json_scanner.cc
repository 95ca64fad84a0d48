#include "formats/json/json_scanner.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text.h"

namespace shardsmith {

JsonScanner::JsonScanner(io::Reader input) : input_(std::move(input)) {
  const std::string_view head = input_.peek(64 << 10);
  if (head.find('\n') == std::string_view::npos && head.find("}\r{") != std::string_view::npos) {
    line_break_ = '\r';
  }
  if (!skip_space()) return;
  const std::string_view first =
      trim(input_.buffered().substr(0, input_.buffered().find(line_break_)));
  if (first.starts_with('[')) {
    const std::string_view inside = trim(input_.peek(4096).substr(1));
    by_lines_ = !inside.starts_with('{') && !inside.starts_with(']');
  } else {
    by_lines_ = first != "{";
  }
}

void JsonScanner::malformed(std::string_view cause) const {
  fail<DataError>("{}:{}: {}", input_.name(), line_, cause);
}

bool JsonScanner::has_byte(size_t at) {
  constexpr size_t kLongestRecord = 1 << 30;
  if (at < input_.buffered().size()) return true;
  if (at > kLongestRecord) malformed("the record is longer than the limit of 1 GiB");
  return input_.extend();
}

bool JsonScanner::skip_space() {
  for (; has_byte(0); input_.consume(1)) {
    const char c = input_.buffered()[0];
    if (c != ' ' && c != '\t' && c != '\r' && c != '\n') return true;
    if (c == line_break_) ++line_;
  }
  return false;
}

size_t JsonScanner::line_length() {
  size_t searched = 0;
  for (; has_byte(searched); searched = input_.buffered().size()) {
    const size_t end = input_.buffered().find(line_break_, searched);
    if (end != std::string_view::npos) return end;
  }
  return searched;
}

size_t JsonScanner::value_length() {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; has_byte(at); ++at) {
    const char c = input_.buffered()[at];
    if (in_string) {
      if (c == '\\' && has_byte(at + 1)) ++at;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth == 0 && (c == ',' || c == ']' || c == '}')) {
      return at;
    } else if ((c == '}' || c == ']') && --depth == 0) {
      return at + 1;
    }
  }
  malformed("the JSON value that starts here is cut off");
}

// Moves past the brackets and commas before the next value, and returns whether there is one.
bool JsonScanner::enter_element() {
  for (; skip_space(); input_.consume(1)) {
    const char c = input_.buffered()[0];
    if (c == (in_array_ ? ']' : '[')) {
      in_array_ = !in_array_;
    } else if (c == '}' || c == ']') {
      malformed("a bracket closes nothing");
    } else if (c != ',') {
      return true;
    }
  }
  if (in_array_) malformed("the JSON array is cut off");
  return false;
}

std::optional<JsonScanner::Record> JsonScanner::next() {
  if (!(by_lines_ ? skip_space() : enter_element())) return std::nullopt;
  const size_t length = by_lines_ ? line_length() : value_length();
  const std::string_view text = input_.buffered().substr(0, length);
  const Record record{trim(text), line_};
  if (!by_lines_) line_ += std::ranges::count(text, line_break_);
  input_.consume(length);
  return record;
}

}  // namespace shardsmith
