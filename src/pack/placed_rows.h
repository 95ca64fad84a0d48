#pragma once

// What rows get from the place of their file: a split, partition values and the card's features.

#include <functional>
#include <map>
#include <string>

#include "pack/inputs.h"
#include "pack/rows.h"

namespace shardsmith {

/// Splits by line.
using RowSplits = std::map<int64_t, std::string>;

/// Adds the columns and features to the rows, and returns their splits if their paths give those.
RowSplits place_rows(Rows& rows, const InputFile& input, const Settings& settings,
                     Warnings& warnings);

/// For each column that names the files of rows, the best first: their paths within the input's
/// folder, or nothing for a row that names none there. Only for an input whose `is_row` is set.
std::vector<std::vector<std::string>> paths_of_rows(const arrow::RecordBatch& batch,
                                                    const InputFile& input,
                                                    const Settings& settings);

/// Visits the path, within a list's folder, of every file that the pack stores for these rows.
void visit_stored_paths(const arrow::RecordBatch& batch, const InputFile& list,
                        const Settings& settings,
                        const std::function<void(const std::string&)>& visit);

}  // namespace shardsmith
