#pragma once

// Columns that options such as --file-column ask for. A question mark after the name says that an
// input may lack the column.

#include <arrow/type.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace shardsmith {

std::string without_mark(std::string_view asked);

bool is_asked_for(std::string_view column, std::span<const std::string> asked);

/// A column whose own name ends in a question mark is found too.
std::optional<int> find_asked_column(const arrow::Schema& schema, std::string_view asked);

/// As find_asked_column, but if these are an input's first rows, and the name has no mark, it
/// throws DataError where there is no such column.
std::optional<int> expect_asked_column(const arrow::Schema& schema, std::string_view asked,
                                       std::string_view flag, const std::string& input,
                                       bool starts_input);

/// What the files are called that a column names: `mask` for both `mask` and `mask_path`, `masks`
/// for `mask_paths`, and `file` for `path` or `file_name`.
std::string stored_name(std::string_view asked);
/// What their paths are then called: `mask_path` for `mask`, and otherwise as before.
std::string path_column_name(std::string_view asked);

}  // namespace shardsmith
