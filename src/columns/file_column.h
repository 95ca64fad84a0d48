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

/// Whether a word of the name says that an image's values are classes or measurements, which no
/// filter may blend: "mask", "seg.png", "depth".
bool is_mask_name(std::string_view column);
/// Those of these words, in lower case, that are for classes.
bool is_mask_word(std::string_view word);

/// The "path" or the "bytes" that a row of either kind of column has.
std::optional<std::string_view> part_at(const arrow::ArrayData& column, int64_t row,
                                        const std::string& part);

}  // namespace shardsmith
