#include "shardsmith/inspect.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace shardsmith::python {

void bind_inspect(nb::module_& module) {
  module.def("info", [](const std::vector<nb::bytes>& given) {
    const std::vector<std::string> paths = paths_of(given);
    return Interruptible().checking([&] { return info(paths).to_json(); });
  });
  module.def("verify", [](const nb::bytes& folder, int threads, bool quiet) {
    const std::string path = path_of(folder);
    Interruptible work;
    const VerifyReport report =
        work.run([&] { return verify(path, {threads, quiet, work.signal_check()}); });
    return std::pair(report.to_json(), report.to_text());
  });
}

}  // namespace shardsmith::python
