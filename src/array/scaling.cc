#include "array/scaling.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "formats/attribute.h"

namespace shardsmith {
namespace {

struct Convention {
  const char* name;
  /// What an array without the attribute has. If null, such an array agrees with any.
  const char* otherwise;
};

// CF's, and then the names that NIfTI, DICOM and satellite products have for a scale and an offset.
constexpr std::array<Convention, 17> kConventions = {{
    {"scale_factor", "1"},
    {"add_offset", "0"},
    {"_Unsigned", "\"false\""},
    {"units", nullptr},
    {"calendar", nullptr},
    {"_FillValue", nullptr},
    {"missing_value", nullptr},
    {"scl_slope", "1"},
    {"scl_inter", "0"},
    {"RescaleSlope", "1"},
    {"RescaleIntercept", "0"},
    {"Slope", "1"},
    {"Intercept", "0"},
    {"ScaleFactor", "1"},
    {"Offset", "0"},
    {"scale", "1"},
    {"offset", "0"},
}};

// One value is the same in a list as alone.
std::string text_of(std::string_view attribute) {
  constexpr size_t kLongest = 4096;
  if (attribute.size() > kLongest) return "a long value";
  const std::string text = attribute_json(attribute);
  // That is what JSON makes of a plain NaN.
  if (text == "null") return "NaN";
  const bool is_single = text.starts_with('[') && text.find(',') == std::string::npos;
  return is_single ? text.substr(1, text.size() - 2) : text;
}

// A number may be a float in one file and a double in another.
bool agree(const std::string& first, const std::string& second, double tolerance = 1.2e-7) {
  if (first == second) return true;
  const auto one = parse_number<double>(first);
  const auto other = parse_number<double>(second);
  return one && other && std::abs(*one - *other) <= tolerance * std::abs(*one);
}

// CF has two names for some calendars.
std::string usual_calendar(const std::string& text) {
  std::string key = name_key(text);
  std::erase(key, '"');
  if (key == "gregorian") return "standard";
  return key == "365day" ? "noleap" : (key == "366day" ? "allleap" : key);
}

}  // namespace

bool gives_meaning(std::string_view name) {
  return std::ranges::count(kConventions, name, &Convention::name) > 0;
}

std::optional<ScalingConflict> find_conflict(std::span<const Attributes> arrays) {
  for (const auto& [name, usual] : kConventions) {
    // One array's mark of missing values would hide real values of an array without it.
    const bool is_mark = is_one_of(name, {"_FillValue", "missing_value"});
    const char* const otherwise = is_mark ? "NaN" : usual;
    const bool is_decoded = is_mark || is_one_of(name, {"scale_factor", "add_offset", "_Unsigned",
                                                        "scl_slope", "scl_inter"});
    std::optional<size_t> one;
    std::string first;
    for (size_t i = 0; i < arrays.size(); ++i) {
      const auto own = arrays[i].find(name);
      if (own == arrays[i].end() && otherwise == nullptr) continue;
      const std::string value = own == arrays[i].end() ? otherwise : text_of(own->second);
      if (!one) {
        one = i;
        first = value;
      }
      if ((is_mark ? agree(first, value, 0) : agree(first, value)) ||
          (is_one_of(name, {"calendar"}) && usual_calendar(first) == usual_calendar(value))) {
        continue;
      }
      return ScalingConflict{
          *one, i,
          fmt::format("{}, {} and {}, so equal numbers mean different things. {}", name,
                      printable(first), printable(value),
                      is_decoded ? "Decode each of them first, as decode=True does."
                                 : "Convert one of them first.")};
    }
  }
  return std::nullopt;
}

std::optional<std::string> ScalingCheck::add(const std::string& column, const Array& array,
                                             const std::string& variable) {
  const Attributes attributes = array.attributes();
  const std::scoped_lock lock(mutex_);
  Column& seen = columns_[column];
  if (seen.has_warned) return std::nullopt;
  std::vector<std::string> differences;
  for (const auto& [name, otherwise] : kConventions) {
    const auto own = attributes.find(name);
    if (own == attributes.end() && otherwise == nullptr) continue;
    const std::string value = own == attributes.end() ? otherwise : text_of(own->second);
    const std::string& first =
        seen.first
            .try_emplace({array.shape().size(), name, otherwise == nullptr ? variable : ""}, value)
            .first->second;
    if (!agree(first, value))
      differences.push_back(
          fmt::format("{} ({} and {})", name, printable(first), printable(value)));
  }
  if (differences.empty()) return std::nullopt;
  seen.has_warned = true;
  return fmt::format(
      "the arrays of '{}' differ in {}. Their values are read and stacked as stored, unscaled, so "
      "equal numbers mean different things. Pack them with --decode, which applies NetCDF's "
      "and NIfTI's scales, or convert them to one scale first.",
      printable(column), fmt::join(differences, ", "));
}

}  // namespace shardsmith
