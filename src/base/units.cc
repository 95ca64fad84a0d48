#include "base/units.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "shardsmith/runtime.h"

namespace shardsmith {

std::string format_count(int64_t count) {
  std::string text = std::to_string(count);
  const size_t first_digit = count < 0 ? 1 : 0;
  for (size_t end = text.size(); end > first_digit + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string format_count(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_size(int64_t bytes) {
  constexpr std::array kUnits = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  auto size = static_cast<double>(bytes);
  size_t unit = 0;
  for (; size >= 999.5; ++unit) size /= 1000;
  return fmt::format("{:.3g} {}", size, kUnits[unit]);
}

std::string format_duration(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.1f} s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

int64_t parse_size(std::string_view text) {
  const std::string_view size = trim(text);
  const size_t digits = std::min(size.find_first_not_of("0123456789."), size.size());
  const auto number = parse_number<double>(size.substr(0, digits));
  std::string unit = ascii_lower(trim(size.substr(digits)));
  if (unit.ends_with('b')) unit.pop_back();
  const bool binary = unit.size() == 2 && unit.back() == 'i';
  if (binary) unit.pop_back();
  const size_t power = unit.empty() ? 0 : std::string_view(" kmgt").find(unit);
  if (number && unit.size() <= 1 && power != std::string_view::npos) {
    const double bytes = *number * std::pow(binary ? 1024 : 1000, power);
    if (bytes >= 1 && bytes < 1e18) return std::llround(bytes);
  }
  fail<UsageError>("'{}' is not a size such as 4096, 512MB or 2GiB", printable(text));
}

}  // namespace shardsmith
