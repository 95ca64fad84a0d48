#pragma once

// Columns whose rows name a file or hold one.

#include <optional>
#include <string>
#include <string_view>

#include "columns/buffers.h"

namespace shardsmith {

/// Whether a column holds files' bytes: binary, or a struct of `bytes` and `path`, as Hugging
/// Face's images are.
bool holds_bytes(const arrow::DataType& type);
bool holds_paths(const arrow::DataType& type);

/// The "path" or the "bytes" that a row of either kind of column has.
std::optional<std::string_view> part_at(const arrow::ArrayData& column, int64_t row,
                                        const std::string& part);

}  // namespace shardsmith
