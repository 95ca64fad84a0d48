#include "shardsmith/windows.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "callbacks.h"

namespace shardsmith::python {
namespace {

using Axes = std::vector<std::tuple<AxisName, int64_t, int64_t>>;

// `kept` owns the memory or the functions that the arrays read.
std::vector<std::pair<std::string, Array>> owning_arrays(nb::handle given, nb::handle kept) {
  auto arrays = nb::cast<std::vector<std::pair<std::string, Array>>>(given);
  const auto owners = std::make_shared<std::pair<std::shared_ptr<PyObject>, decltype(arrays)>>(
      keep_alive(kept), arrays);
  for (auto& [name, array] : arrays) array = Array({owners, &array.store()});
  return arrays;
}

// With its warnings.
std::pair<Dataset, std::vector<std::string>> make_windows(nb::handle source, const Axes& axes,
                                                          std::string remainder, nb::handle kept) {
  std::vector<std::string> warnings;
  WindowOptions options{.remainder = std::move(remainder),
                        .on_warning = [&](const std::string& text) { warnings.push_back(text); }};
  for (const auto& [axis, size, stride] : axes) options.axes.push_back({axis, size, stride});
  const auto of = [&](const auto& given) {
    return without_gil([&] { return windows(given, options); });
  };
  Dataset rows = nb::isinstance<Dataset>(source) ? of(nb::cast<Dataset>(source))
                                                 : of(owning_arrays(source, kept));
  return {std::move(rows), std::move(warnings)};
}

}  // namespace

void bind_windows(nb::module_& module) {
  nb::class_<ColumnStats>(module, "ColumnStats")
      .def_ro("count", &ColumnStats::count)
      .def_ro("minimum", &ColumnStats::minimum)
      .def_ro("maximum", &ColumnStats::maximum)
      .def_ro("mean", &ColumnStats::mean)
      .def_ro("deviation", &ColumnStats::deviation)
      .def_ro("axis", &ColumnStats::axis)
      .def_ro("warnings", &ColumnStats::warnings);

  module.def("windows", make_windows, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace shardsmith::python
