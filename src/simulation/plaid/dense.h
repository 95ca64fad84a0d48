// PLAID keeps a path's values at all times side by side in one array, in C order.
#pragma once

#include <optional>
#include <string>

#include "columns/batch.h"
#include "formats/cgns/tree.h"
#include "shardsmith/detail/plaid_survey.h"

namespace shardsmith::plaid {

using Dense = compat::PlaidValue;

/// The axis along which the values of different times lie.
inline size_t stacking_axis(const Shape& shape) { return shape.size() > 1 ? 1 : 0; }

/// The wider of two types of integer or float. Nothing if they differ in more than that.
std::optional<std::string> wider_dtype(const std::string& a, const std::string& b);

/// Of nested lists. Nothing for a null. Throws DataError if they are ragged or hold nulls.
std::optional<Dense> dense_at(const arrow::ArrayData& column, int64_t row);

/// The part from `start` to `end`, along the stacking axis. An end of -1 is the
/// whole. Throws DataError.
cgns::LazyValue block_of(const Dense& dense, int64_t start, int64_t end);

}  // namespace shardsmith::plaid
