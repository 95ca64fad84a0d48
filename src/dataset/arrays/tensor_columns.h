#pragma once

// Between columns of numbers or of lists of them, and NumPy's dense arrays.

#include <optional>
#include <string>

#include "columns/cells.h"
#include "formats/numpy/dtype.h"

namespace shardsmith {

/// Nested fixed-size lists, marked as windows and with the names of their axes. Throws UsageError
/// if Arrow has no type for the items.
FieldPtr window_field(const std::string& name, const Dtype& dtype, const Shape& shape,
                      const Dims& dims);
bool holds_windows(const arrow::Field& field);
/// Empty unless it holds windows whose axes have names.
Dims dims_of(const arrow::Field& field);

/// A column of such a type, of native items in C order. It shares them, unless they are bools.
DataPtr tensor_column(const TypePtr& type, int64_t rows, BufferPtr items);

/// Of the innermost values of a column of lists or tensors, or of its own. Unset unless they are
/// numbers, times or bytes of one length.
std::optional<Dtype> item_dtype(const arrow::DataType& type);
bool holds_numbers(const arrow::DataType& type);

/// Calls visit with the innermost values of the rows that are not null, in order.
void for_each_run_of_items(const Run& rows, const std::function<void(const Run&)>& visit);

struct DenseRow {
  Run items;
  Shape shape;
};
/// Unset for a null list. Throws DataError if the row's lists differ in length, or one is null.
std::optional<DenseRow> dense_row(const arrow::ArrayData& column, int64_t row);

struct Items {
  Dtype dtype;
  BufferPtr bytes;
};
/// Bools become bytes. If some numbers are null, all become float64, and those NaN.
Items items_of(const Run& items);

}  // namespace shardsmith
