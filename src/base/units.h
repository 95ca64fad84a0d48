#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shardsmith {

/// "1,234,567"
std::string format_count(int64_t count);
/// "1 row", "2,000 rows"
std::string format_count(int64_t count, std::string_view noun);
/// "1.44 GB"
std::string format_size(int64_t bytes);
/// "0.8 s", "3:05", "1:02:03"
std::string format_duration(double seconds);

/// The number that the whole of the text spells, if it does and the type holds it.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* const first = text.data();
  const char* const last = first + text.size();
  const auto [end, error] = std::from_chars(first, last, value);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

}  // namespace shardsmith
