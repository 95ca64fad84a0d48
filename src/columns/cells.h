#pragma once

// Where one row's value lies in an array of any layout. The arrays must have passed Arrow's quick
// validation; these functions check the offsets that it does not, and throw DataError.

#include <cstdint>
#include <string_view>

#include "columns/buffers.h"
#include "shardsmith/detail/run.h"

namespace shardsmith {

[[noreturn]] void fail_offsets();

/// The bytes of a string, a binary value, or a value of a fixed number of whole bytes.
std::string_view bytes_at(const arrow::ArrayData& array, int64_t row);

/// Any integer but an unsigned one past INT64_MAX, which wraps. Also a dictionary's index.
int64_t integer_at(const arrow::ArrayData& array, int64_t row);

/// The elements of a list of any layout.
Run elements_at(const arrow::ArrayData& array, int64_t row);

/// Whether the array's values lie in other arrays: dictionaries, unions and run-end arrays.
bool is_indirect(const arrow::DataType& type);

/// The one row that holds the value of an indirect array's row.
Run follow(const arrow::ArrayData& array, int64_t row);

}  // namespace shardsmith
