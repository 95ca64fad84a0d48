#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace shardsmith {

/// An axis of an array: its name, or its number, which counts from the end if it is negative.
using AxisName = std::variant<int64_t, std::string>;

/// Of the finite numbers of a column, or of a field of samples. Each list has one entry, or one for
/// each channel. Where there is no number, all but the count are NaN.
struct ColumnStats {
  std::vector<int64_t> count;
  std::vector<double> minimum;
  std::vector<double> maximum;
  std::vector<double> mean;
  /// The population's: the squares are divided by the count.
  std::vector<double> deviation;
  /// That of the channels, counted from the end, so that it holds for a batch as for a row.
  std::optional<int64_t> axis;
  /// What makes the figures doubtful, such as arrays of different scales.
  std::vector<std::string> warnings;
};

/// By the name of the column or field.
using Stats = std::vector<std::pair<std::string, ColumnStats>>;

}  // namespace shardsmith
