#pragma once

#include "columns/buffers.h"

namespace shardsmith {

/// The values as an array of the dictionary type, whose dictionary holds just them. Throws
/// DoesNotFit if the type's indices are too narrow.
DataPtr encode_dictionary(const DataPtr& values, const TypePtr& dictionary_type);

bool equal_values(const DataPtr& first, const DataPtr& second);

}  // namespace shardsmith
