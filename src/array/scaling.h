#pragma once

// Arrays are read as they are stored, so equal numbers in two of them mean the same only if their
// scale, offset, units and marks of missing values agree.

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <tuple>

#include "shardsmith/array.h"

namespace shardsmith {

/// Whether the attribute is one of those.
bool gives_meaning(std::string_view name);

struct ScalingConflict {
  size_t one;
  size_t other;
  /// The attribute, its two values and the remedy.
  std::string cause;
};

/// Two arrays whose values could not be read as those of one, given the attributes of each.
std::optional<ScalingConflict> find_conflict(std::span<const Attributes> arrays);

/// Notices when the arrays of one column disagree in those. Thread-safe.
class ScalingCheck {
 public:
  /// Returns a warning for the first array of a column that disagrees with an earlier one. Only
  /// arrays of one rank are compared, and units and missing values only within one `variable`.
  std::optional<std::string> add(const std::string& column, const Array& array,
                                 const std::string& variable = "");

 private:
  struct Column {
    /// By rank, attribute and variable, the first value that was seen.
    std::map<std::tuple<size_t, std::string_view, std::string>, std::string> first;
    bool has_warned = false;
  };
  std::mutex mutex_;
  std::map<std::string, Column> columns_;
};

}  // namespace shardsmith
