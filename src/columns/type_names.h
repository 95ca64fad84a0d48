#pragma once

#include <string>
#include <string_view>

#include "columns/buffers.h"

namespace shardsmith {

/// A type as `info` and messages show it, such as "float32", "list<string>" or "uint8[3][224]".
std::string type_name(const arrow::DataType& type);

/// Reads the TYPE of `--column-type NAME=TYPE`. Throws UsageError.
TypePtr parse_type(std::string_view text);

}  // namespace shardsmith
