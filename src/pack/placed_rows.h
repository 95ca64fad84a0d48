#pragma once

// What rows get from the place of their file: a split, partition values and the card's features.

#include <map>
#include <optional>
#include <string>

#include "pack/inputs.h"
#include "pack/rows.h"

namespace shardsmith {

/// Splits by line.
using RowSplits = std::map<int64_t, std::string>;

/// Adds the columns and features to the rows, and returns their splits if their paths give those.
RowSplits place_rows(Rows& rows, const InputFile& input, const Settings& settings,
                     Warnings& warnings);

/// The path within the input's folder of the file that each row stands for, or nothing for a row
/// that names none there. Only for an input whose `is_row` is set.
std::vector<std::string> paths_of_rows(const arrow::RecordBatch& batch, const InputFile& input,
                                       const Settings& settings);

/// An array's path without the name of the dataset within its file.
std::string_view without_dataset_name(std::string_view path);

}  // namespace shardsmith
