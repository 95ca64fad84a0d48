#pragma once

#include <span>
#include <string>

#include "shardsmith/loader.h"

namespace shardsmith {

/// With room for its values, which are not set.
BatchTensor make_tensor(std::string name, std::string dtype, Shape shape);

/// Returns the room for item `i` of a tensor for `count` items, which is made at the first call.
/// Throws DataError if the dtype or shape is not that of the first.
std::span<std::byte> room_in(BatchTensor& tensor, size_t i, size_t count, const std::string& dtype,
                             const Shape& shape);

}  // namespace shardsmith
