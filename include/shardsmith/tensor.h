#pragma once

#include <memory>

#include "shardsmith/export.h"

namespace arrow {
class DataType;
class Field;
}  // namespace arrow

namespace shardsmith {

/// The type of a column whose tensors differ in more than their first dimension: a struct of
/// `shape` and the row-major `data`, whose elements are described by `element`.
SHARDSMITH_API std::shared_ptr<arrow::DataType> ragged_tensor(
    const std::shared_ptr<arrow::Field>& element);

SHARDSMITH_API bool is_ragged_tensor(const arrow::DataType& type);

}  // namespace shardsmith
