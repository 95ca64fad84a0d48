#pragma once

// Lets the Python package convert a few rows without copying them first. It is not installed, and
// may change.

#include <cstdint>
#include <vector>

#include "shardsmith/dataset.h"
#include "shardsmith/detail/run.h"

namespace shardsmith {

/// Where the rows from `begin` up to `end` lie in a table in memory: the runs of the first column,
/// then those of the second, and so on. They last as long as the dataset, and their offsets have
/// been checked. The rows must exist. Throws DataError for an offset that points outside its data.
///
/// The result is empty if the rows have to be read instead: if they are in files, scattered or
/// large, or hold anything but values of a fixed width, strings, bytes and lists of these.
SHARDSMITH_API std::vector<Run> rows_in_place(const Dataset& dataset, int64_t begin, int64_t end);

}  // namespace shardsmith
