#pragma once

// A column of tensors takes the plainest of three types that keeps every shape:
//   one shape                       fixed-size lists, nested once for each dimension
//   only the first dimension varies a list of those
//   anything else                   ragged_tensor: a struct of `shape` and `data`

#include "columns/buffers.h"
#include "shardsmith/detail/front_end.h"

namespace shardsmith {

/// The field of the elements, if the type is one of the three; else null.
FieldPtr tensor_element(const arrow::DataType& type);

/// Whether two tensor types together need the third form.
bool need_ragged_tensor(const arrow::DataType& first, const arrow::DataType& second);

/// Tensors of the first or second form in the third, with the same elements.
DataPtr to_ragged_tensor(const arrow::ArrayData& tensors);

}  // namespace shardsmith
