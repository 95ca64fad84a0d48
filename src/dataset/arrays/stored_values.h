#pragma once

// Arrays in rows, and what their attributes say of the values as they are stored.

#include <optional>
#include <string>
#include <vector>

#include "columns/cells.h"
#include "shardsmith/array.h"

namespace shardsmith {

/// Opens the array that a column of paths names. Throws DataError for a null.
Array array_in(const arrow::ArrayData& paths, int64_t row, const std::string& column);

/// Unset unless the array has a scale or an offset that has not been applied.
std::optional<std::string> scale_warning(const std::string& column, const Array& array);

/// The finite numbers that stand for a missing value.
std::vector<double> missing_marks(const Array& array);

}  // namespace shardsmith
