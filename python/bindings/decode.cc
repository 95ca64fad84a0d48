#include "shardsmith/decode.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "callbacks.h"

namespace shardsmith::python {
namespace {

// The function raises ValueError for a bad file. Any other error is no fault of the row's.
std::string convert(nb::handle function, std::string_view file, int64_t max_pixels) {
  const CallbackScope scope;
  try {
    return path_of(nb::cast<nb::bytes>(function(nb::bytes(file.data(), file.size()), max_pixels)));
  } catch (const nb::python_error& error) {
    const std::string message = nb::str(error.value()).c_str();
    if (error.matches(PyExc_ValueError)) throw DataError(message);
    throw UsageError(message);
  }
}

}  // namespace

void bind_decode(nb::module_& module) {
  nb::class_<Decode>(module, "Decode")
      .def(nb::init<>())
      .def_rw("size", &Decode::size, nb::arg().none())
      .def_rw("crop", &Decode::crop, nb::arg().none())
      .def_rw("resize", &Decode::resize, nb::arg().none())
      .def_rw("flip", &Decode::flip)
      .def_rw("mean", &Decode::mean)
      .def_rw("std", &Decode::std)
      .def_rw("dtype", &Decode::dtype)
      .def_rw("interpolation", &Decode::interpolation)
      .def_rw("scale", &Decode::scale)
      .def_rw("ratio", &Decode::ratio)
      .def_rw("columns", &Decode::columns)
      .def_rw("masks", &Decode::masks, nb::arg().none())
      .def_rw("max_pixels", &Decode::max_pixels)
      // The function must live as long as Python does.
      .def("convert_with", [](Decode& self, nb::handle function) {
        self.convert = [function, most = self.max_pixels](std::string_view file) {
          return convert(function, file, most);
        };
      });
}

}  // namespace shardsmith::python
