// Datasets whose rows are parts of arrays, or runs of a simulation's steps.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "shardsmith/array.h"
#include "shardsmith/dataset.h"
#include "shardsmith/stats.h"

namespace shardsmith {

struct WindowAxis {
  AxisName axis;
  /// -1 is the whole axis.
  int64_t size = 1;
  int64_t stride = 1;
};

struct WindowOptions {
  /// Without any, there is a row for each index of the first axis, and its arrays lack that axis.
  std::vector<WindowAxis> axes;
  /// For the end of an axis that the strides do not reach: "drop" leaves it out, and "overlap" adds
  /// a window that ends there. Empty is "drop" with a warning.
  std::string remainder;
  std::function<void(const std::string&)> on_warning;
};

/// A row for each window, in C order over the axes: a column of tensors for each array, and the
/// window's start on each axis as `origin`. An array is whole along the axes that it lacks. Nothing
/// is read until rows are. Throws UsageError for axes that do not fit the arrays.
SHARDSMITH_API Dataset windows(const std::vector<std::pair<std::string, Array>>& arrays,
                               const WindowOptions& options = {});

/// The windows of each row's arrays in turn, with its other columns; every array is opened now. For
/// a dataset of samples, the one axis is "time", and each row has a sample of just those steps.
/// Throws DataError too, naming a row that does not fit.
SHARDSMITH_API Dataset windows(const Dataset& rows, const WindowOptions& options = {});

}  // namespace shardsmith
