#pragma once

#include <string>
#include <string_view>

#include "columns/batch.h"

namespace shardsmith {

/// The schema as an encapsulated IPC message, in base64.
std::string encode_schema(const arrow::Schema& schema);

/// Throws DataError.
SchemaPtr decode_schema(std::string_view text);

}  // namespace shardsmith
