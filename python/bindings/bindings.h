#pragma once

#include <arrow/result.h>
#include <nanobind/nanobind.h>

#include <exception>
#include <string>
#include <utility>

#include "shardsmith/error.h"
#include "shardsmith/runtime.h"
#include "shardsmith/sample.h"

namespace arrow {
class ChunkedArray;
}

namespace shardsmith::python {

namespace nb = nanobind;

void bind_array(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_pack(nb::module_& module);
void bind_samples(nb::module_& module);
void bind_tokenizer(nb::module_& module);

/// A column's values as Python objects.
nb::list to_python(const arrow::ChunkedArray& column);

Slice slice_of(nb::handle slice);

/// Takes over a new reference that a C function returned, or throws the error that it set.
template <typename Object = nb::object>
Object own(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal<Object>(result);
}

/// Paths cross as bytes, since they need not be UTF-8.
inline std::string path_of(const nb::bytes& path) { return {path.c_str(), path.size()}; }

template <typename T>
T unwrapped(arrow::Result<T> result) {
  if (!result.ok()) throw nb::type_error(result.status().message().c_str());
  return *std::move(result);
}

/// Runs long native work without the GIL, in a way that Ctrl-C stops.
class Interruptible {
 public:
  /// To be given to the work as its progress callback.
  ProgressCallback signal_check() {
    return [this](const Progress&) {
      const nb::gil_scoped_acquire lock;
      if (PyErr_CheckSignals() != 0) interrupt(nb::python_error());
    };
  }

  /// Stops the work at once, to raise this error.
  [[noreturn]] void interrupt(nb::python_error error) {
    cause_ = std::make_exception_ptr(std::move(error));
    throw Interrupted();
  }

  template <typename Work>
  auto run(const Work& work) {
    try {
      const nb::gil_scoped_release unlock;
      return work();
    } catch (const Interrupted&) {
      if (cause_) std::rethrow_exception(cause_);
      throw;
    }
  }

 private:
  std::exception_ptr cause_;
};

/// The caller keeps `events`, an iterator that _sample_inputs.py makes, alive.
SampleProducer sample_producer(nb::handle events, Interruptible& work);
nb::list samples_of(const SampleReader& reader, const arrow::ChunkedArray& column);

}  // namespace shardsmith::python
