#pragma once

#include <arrow/result.h>
#include <nanobind/nanobind.h>

#include <algorithm>
#include <exception>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "gil.h"
#include "pyarrow.h"
#include "shardsmith/dataset.h"
#include "shardsmith/detail/front_end.h"
#include "shardsmith/error.h"
#include "shardsmith/runtime.h"
#include "shardsmith/sample.h"

namespace shardsmith::python {

namespace nb = nanobind;

void bind_array(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_decode(nb::module_& module);
void bind_edit(nb::module_& module);
void bind_engine_parts(nb::module_& module);
void bind_inspect(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_pack(nb::module_& module);
void bind_samples(nb::module_& module);
void bind_tokenizer(nb::module_& module);
void bind_windows(nb::module_& module);

/// A column's values as Python objects.
nb::list to_python(const FieldPtr& field, const arrow::ChunkedArray& column);

/// A writable array of numbers or times, a tuple of arrays for lists of different lengths, a list
/// of strings or bytes, a dict of these for a struct, or None for any other column.
nb::object to_numpy(const FieldPtr& field, const arrow::ChunkedArray& column);

/// Rows that have been read, which Python may then have in one form or another.
struct Rows {
  std::shared_ptr<arrow::Table> table;

  nb::dict to_dict(bool first_only, const SampleReader* samples) const;
  /// Each column's name, with its samples or with what to_numpy gives.
  nb::list to_arrays(const SampleReader* samples) const;
};

/// The first two are in C order, and the last is read-only too.
enum class View : uint8_t { kWritable, kReadOnly, kFortran };

/// A NumPy array that keeps `bytes` alive.
nb::object array_view(const std::string& dtype, const Shape& shape,
                      const std::shared_ptr<arrow::Buffer>& bytes, View view);

Slice slice_of(nb::handle slice);

/// A capsule for `__arrow_c_stream__`.
nb::object stream_of(const Dataset& rows);

/// Takes over a new reference that a C function returned, or throws the error that it set.
template <typename Object = nb::object>
Object own(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal<Object>(result);
}

/// Paths cross as bytes, since they need not be UTF-8.
inline std::string path_of(const nb::bytes& path) { return {path.c_str(), path.size()}; }

inline std::vector<std::string> paths_of(const std::vector<nb::bytes>& given) {
  std::vector<std::string> paths(given.size());
  std::ranges::transform(given, paths.begin(), path_of);
  return paths;
}

inline nb::list paths_object(const std::vector<std::string>& paths) {
  nb::list result;
  for (const std::string& path : paths) result.append(nb::bytes(path.data(), path.size()));
  return result;
}

template <typename T>
T unwrapped(arrow::Result<T> result) {
  if (!result.ok()) throw nb::type_error(result.status().message().c_str());
  return *std::move(result);
}

/// Runs native work without the GIL, in a way that Ctrl-C stops.
class Interruptible {
 public:
  /// To be given to the work as its progress callback.
  ProgressCallback signal_check() {
    return [this](const Progress&) {
      const AcquireGil lock;
      if (PyErr_CheckSignals() != 0) interrupt(nb::python_error());
    };
  }

  /// Stops the work at once, to raise this error.
  [[noreturn]] void interrupt(nb::python_error error) {
    cause_ = std::make_exception_ptr(std::move(error));
    throw Interrupted();
  }

  template <typename Work>
  std::invoke_result_t<Work> run(const Work& work) {
    if constexpr (std::is_void_v<decltype(work())>) {
      try {
        const ReleaseGil unlock;
        run_with_checks(std::cref(work), signal_check());
      } catch (const Interrupted&) {
        if (cause_) std::rethrow_exception(cause_);
        throw;
      }
    } else {
      std::optional<decltype(work())> result;
      run([&] { result.emplace(work()); });
      return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access)
    }
  }

 private:
  std::exception_ptr cause_;
};

template <typename Work>
auto without_gil(const Work& work) {
  return Interruptible().run(work);
}

/// The caller keeps `events`, an iterator that _sample_inputs.py makes, alive.
SampleProducer sample_producer(nb::handle events, Interruptible& work);
nb::list samples_of(const SampleReader& reader, const arrow::ChunkedArray& column);

}  // namespace shardsmith::python
