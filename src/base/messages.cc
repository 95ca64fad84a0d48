#include "shardsmith/detail/front_end.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace shardsmith {
namespace {

// How many letters are added, dropped, changed or swapped with their neighbour.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector table(from.size() + 1, std::vector<size_t>(to.size() + 1));
  for (size_t i = 0; i <= from.size(); ++i) {
    for (size_t j = 0; j <= to.size(); ++j) {
      size_t& cost = table[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      cost = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                       table[i - 1][j - 1] + size_t{from[i - 1] != to[j - 1]}});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        cost = std::min(cost, table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

}  // namespace

std::string did_you_mean(std::string_view name, const std::vector<std::string>& choices) {
  constexpr size_t kLongest = 100;
  const std::string key = name_key(name).substr(0, kLongest);
  const std::string* nearest = nullptr;
  size_t least = kLongest;
  for (const std::string& choice : choices) {
    const std::string other = name_key(choice).substr(0, kLongest);
    size_t distance = edit_distance(key, other);
    // "val" for "validation", and "texts" for "text".
    const bool is_start = std::min(key.size(), other.size()) >= 3 &&
                          (other.starts_with(key) || key.starts_with(other));
    if (is_start) distance = std::min(distance, key.size() / 3);
    if (distance < least && 3 * distance <= std::max(key.size(), other.size()) && choice != name) {
      least = distance;
      nearest = &choice;
    }
  }
  return nearest != nullptr ? fmt::format(" Did you mean '{}'?", printable(*nearest)) : "";
}

std::string for_terminal(std::string_view text) {
  const auto is_plain = [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  return printable(with_unicode_escapes(text), std::string::npos, Lines::kKept);
}

}  // namespace shardsmith
