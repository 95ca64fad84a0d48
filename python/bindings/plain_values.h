// Booleans, numbers, strings, bytes and lists of these, from Arrow's buffers straight to Python.
// The arrays' offsets must have been checked.
#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include <span>

#include "shardsmith/detail/run.h"

namespace shardsmith::python {

/// Whether the functions below take such values. A field must also name no extension type.
bool has_plain_values(const arrow::DataType& type);
bool has_plain_values(const arrow::Field& field);

nanobind::object plain_value(const arrow::ArrayData& array, int64_t row);

/// The values of all the runs, in order.
nanobind::list plain_values(std::span<const Run> runs);

}  // namespace shardsmith::python
