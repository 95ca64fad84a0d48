#pragma once

#include <fmt/core.h>

#include <cmath>
#include <string>

namespace shardsmith {

/// The shortest text that reads back the same, with NaN and Infinity as Python's JSON has them.
template <typename T>
std::string float_text(T value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  return fmt::format("{}", value);
}

}  // namespace shardsmith
