// NumPy's C API, of which each file that includes this has its own table.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

namespace shardsmith::python {

static inline void need_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nanobind::python_error();
}

}  // namespace shardsmith::python
