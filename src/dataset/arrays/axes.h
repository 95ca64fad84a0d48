#pragma once

// Which axis of each of several arrays a name or a number means.

#include <span>
#include <string>
#include <vector>

#include "base/warnings.h"
#include "shardsmith/array.h"
#include "shardsmith/stats.h"

namespace shardsmith {

struct NamedShape {
  /// Of the array, for messages.
  std::string name;
  Shape shape;
  Dims dims;
};

/// "'time'" or "0"
std::string axis_text(const AxisName& axis);

/// Its place in the array, or -1 if the array lacks it. Throws UsageError if two have the name.
int find_axis(const NamedShape& array, const AxisName& axis);

struct SharedAxis {
  /// For each array, as find_axis gives it.
  std::vector<int> places;
  /// In the first array of the most axes that has it.
  int64_t length = 0;
};

/// A number counts in the first array of the most axes. An array of fewer axes, all of whose names
/// that one has too, goes by the name of that axis. Throws UsageError if no array has the axis or,
/// unless `may_differ`, if its lengths differ. Warns of an array that may have it without a name.
SharedAxis find_shared_axis(std::span<const NamedShape> arrays, const AxisName& axis,
                            bool may_differ, Warnings& warnings);

/// Throws UsageError if two are the same axis of some array.
void require_distinct_axes(std::span<const SharedAxis> axes);

}  // namespace shardsmith
