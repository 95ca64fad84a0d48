#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "callbacks.h"
#include "shardsmith/detail/front_end.h"

namespace shardsmith::python {
namespace {

const char* class_name(const Error& error) {
  if (dynamic_cast<const UsageError*>(&error) != nullptr) return "UsageError";
  if (dynamic_cast<const DataError*>(&error) != nullptr) return "DataError";
  if (dynamic_cast<const ConflictError*>(&error) != nullptr) return "ConflictError";
  if (dynamic_cast<const NotFoundError*>(&error) != nullptr) return "NotFoundError";
  if (dynamic_cast<const StorageError*>(&error) != nullptr) return "StorageError";
  return dynamic_cast<const RangeError*>(&error) != nullptr ? "RangeError" : "Error";
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  // Python is ending this thread; see gil.h.
  if (!thrown) halt_this_thread();
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("shardsmith._errors").attr(class_name(error));
    PyErr_SetString(type.ptr(), for_terminal(error.what()).c_str());
  }
}

}  // namespace
}  // namespace shardsmith::python

NB_MODULE(_core, module) {
  namespace nb = nanobind;
  nb::set_leak_warnings(false);
  // Daemon threads may still be reading when exit destroys the statics of Arrow.
  Py_AtExit(shardsmith::halt_threads);
  nb::register_exception_translator(shardsmith::python::translate);
  module.def("version", &shardsmith::version);
  module.def("did_you_mean", &shardsmith::did_you_mean);
  module.def("for_terminal", &shardsmith::for_terminal);
  module.def("stop_callbacks", &shardsmith::python::stop_callbacks);
  module.def("set_threads", &shardsmith::set_threads);
  shardsmith::python::bind_array(module);
  shardsmith::python::bind_samples(module);
  shardsmith::python::bind_dataset(module);
  shardsmith::python::bind_windows(module);
  shardsmith::python::bind_engine_parts(module);
  shardsmith::python::bind_tokenizer(module);
  shardsmith::python::bind_pack(module);
  shardsmith::python::bind_edit(module);
  shardsmith::python::bind_inspect(module);
  shardsmith::python::bind_decode(module);
  shardsmith::python::bind_loader(module);
}
