#pragma once

#include "columns/batch.h"

namespace shardsmith {

/// Whether token_decoder() made the column.
bool is_decoded(const arrow::Field& field);

}  // namespace shardsmith
