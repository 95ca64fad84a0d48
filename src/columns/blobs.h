#pragma once

// A value too large for a row lies in a blob: a file of the dataset, named by its checksum. The row
// holds that file's path, in a column of strings whose field says so.

#include <string>
#include <string_view>

#include "columns/buffers.h"

namespace shardsmith {

FieldPtr array_field(std::string name);

/// Relative to the dataset.
std::string blob_path(std::string_view checksum);
/// Empty unless the path is one that blob_path gives.
std::string checksum_of_blob(std::string_view path);

}  // namespace shardsmith
