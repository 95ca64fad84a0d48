#pragma once

#include <nanobind/nanobind.h>

#include "shardsmith/array.h"

namespace shardsmith::python {

/// As numpy.empty. A large array takes the memory of one that was freed, if that had the same size.
nanobind::object empty_result(const Shape& shape, nanobind::handle dtype);

/// Throws UsageError unless it is a writable NumPy array in C order.
std::span<std::byte> bytes_of_result(nanobind::handle array);

}  // namespace shardsmith::python
