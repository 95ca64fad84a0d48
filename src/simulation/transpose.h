#pragma once

#include "base/shape.h"
#include "columns/buffers.h"

namespace shardsmith {

/// Turns C order into Fortran order. With the shape reversed, it does the opposite.
BufferPtr transposed(const BufferPtr& values, const Shape& shape, int64_t item_bytes);

}  // namespace shardsmith
