#include "formats/csv/csv_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"
#include "base/units.h"

namespace shardsmith {
namespace {

// A double holds any number of up to this many digits.
constexpr size_t kSafeDigits = 15;

std::string significant_digits(std::string_view number) {
  std::string digits(number.substr(0, number.find_first_of("eE")));
  std::erase_if(digits, [](char c) { return c == '.' || c == '-'; });
  digits.erase(0, digits.find_first_not_of('0'));
  return digits.erase(digits.find_last_not_of('0') + 1);
}

bool survives_as_double(std::string_view number) {
  const auto value = parse_number<double>(number);
  if (!value) return false;
  if (number.size() <= kSafeDigits) return true;
  std::array<char, 32> shortest{};
  const char* const end = std::to_chars(shortest.begin(), shortest.end(), *value).ptr;
  if (number == std::string_view(shortest.data(), end)) return true;
  const std::string digits = significant_digits(number);
  return digits.size() <= kSafeDigits || digits == significant_digits(fmt::format("{}", *value)) ||
         (digits.size() < 30 &&
          digits == significant_digits(fmt::format("{:.{}e}", *value, digits.size() - 1)));
}

}  // namespace

void CsvTypeGuess::add(CsvType type) {
  const bool mixes_booleans = type != CsvType::kEmpty && type_ != CsvType::kEmpty &&
                              (type == CsvType::kBoolean) != (type_ == CsvType::kBoolean);
  type_ = mixes_booleans ? CsvType::kText : std::max(type_, type);
}

void CsvTypeGuess::add(std::string_view cell) {
  if (cell.empty() || type_ == CsvType::kText) return;
  const std::string_view magnitude = cell.substr(cell[0] == '-' ? 1 : 0);
  const size_t exponent_at = std::min({magnitude.find('e'), magnitude.find('E'), magnitude.size()});
  const std::string_view exponent = magnitude.substr(exponent_at);
  const size_t point = std::min(magnitude.find('.'), exponent_at);
  const std::string_view whole = magnitude.substr(0, point);
  const std::string_view fraction = magnitude.substr(point, exponent_at - point);

  const bool well_formed =
      is_digits(whole) && (whole[0] != '0' || whole.size() == 1) &&
      (fraction.empty() || is_digits(fraction.substr(1))) &&
      (exponent.empty() || (exponent.size() > 2 && (exponent[1] == '+' || exponent[1] == '-')));
  if (!well_formed) {
    const bool boolean = is_one_of(cell, {"true", "false", "True", "False", "TRUE", "FALSE"});
    add(boolean ? CsvType::kBoolean : CsvType::kText);
  } else if (fraction.empty() && exponent.empty()) {
    add(whole.size() <= kSafeDigits && cell != "-0" ? CsvType::kInteger : CsvType::kText);
  } else {
    add(survives_as_double(cell) ? CsvType::kFloat : CsvType::kText);
    if (!exponent.empty()) return;
    const auto decimals = static_cast<int>(fraction.size() - 1);
    decimals_ = decimals_ == kNone || decimals_ == decimals ? decimals : kMixed;
    has_trailing_zeros_ = has_trailing_zeros_ || (decimals > 1 && fraction.ends_with('0'));
  }
}

CsvType CsvTypeGuess::type() const {
  return has_trailing_zeros_ && decimals_ == kMixed ? CsvType::kText : type_;
}

}  // namespace shardsmith
