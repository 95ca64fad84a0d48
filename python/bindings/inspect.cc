#include "shardsmith/inspect.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "shardsmith/report.h"

namespace shardsmith::python {

void bind_inspect(nb::module_& module) {
  module.def(
      "info",
      [](const std::vector<nb::bytes>& given, const std::optional<std::string>& config) {
        const std::vector<std::string> paths = paths_of(given);
        return without_gil([&] { return info(paths, config).to_json(); });
      },
      nb::arg(), nb::arg().none());
  module.def("write_report", [](const nb::bytes& path, const nb::bytes& page) {
    without_gil([from = path_of(path), to = path_of(page)] { write_report(from, to); });
  });
  module.def("to_html", to_html, nb::call_guard<ReleaseGil>());
  module.def("verify", [](const nb::bytes& folder, int threads, bool quiet) {
    const std::string path = path_of(folder);
    Interruptible work;
    const VerifyReport report =
        work.run([&] { return verify(path, {threads, quiet, work.signal_check()}); });
    return std::pair(report.to_json(), report.to_text());
  });
}

}  // namespace shardsmith::python
