#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"
#include "shardsmith/array.h"

namespace shardsmith {
namespace {

// Cuts at the separators outside brackets.
std::vector<std::string_view> parts_of(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    depth += int{text[at] == '['} - int{text[at] == ']'};
    if (text[at] != separator || depth != 0) continue;
    parts.push_back(trim(text.substr(start, at - start)));
    start = at + 1;
  }
  if (separator == ':' || !trim(text.substr(start)).empty())
    parts.push_back(trim(text.substr(start)));
  return parts;
}

int64_t integer_of(std::string_view text) {
  if (const auto number = parse_number<int64_t>(text)) return *number;
  fail<UsageError>("'{}' is not an index. A key looks like '5,:,::2', '...,-1' or '[3,1],None'.",
                   printable(text, 60));
}

Index index_of(std::string_view text) {
  if (text == "...") return Ellipsis();
  if (text == "None") return NewAxis();
  if (text.starts_with('[') && text.ends_with(']')) {
    IndexArray array;
    for (const std::string_view item : parts_of(text.substr(1, text.size() - 2), ',')) {
      array.values.push_back(integer_of(item));
    }
    return array;
  }
  const std::vector<std::string_view> parts = parts_of(text, ':');
  if (parts.size() == 1 || parts.size() > 3) return integer_of(text);
  const auto bound = [&](size_t i) {
    return i < parts.size() && !parts[i].empty() ? std::optional(integer_of(parts[i]))
                                                 : std::nullopt;
  };
  return Slice{bound(0), bound(1), bound(2).value_or(1)};
}

}  // namespace

Key parse_key(std::string_view text) {
  text = trim(text);
  // Brackets around the whole of a key are not a list, if what they hold cannot be one.
  if (text.starts_with('[') && text.find(']') + 1 == text.size() &&
      text.find_first_of(":.") != std::string_view::npos) {
    text = text.substr(1, text.size() - 2);
  }
  Key key;
  for (const std::string_view part : parts_of(text, ',')) key.push_back(index_of(part));
  return key;
}

}  // namespace shardsmith
