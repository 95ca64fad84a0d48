#include "shardsmith/edit.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "callbacks.h"

namespace shardsmith::python {
namespace {

// Returns the summary as JSON and as text.
template <typename Work>
std::pair<std::string, std::string> edited(const nb::bytes& folder, ComputeOptions options,
                                           const Work& edit) {
  Interruptible work;
  options.on_progress = work.signal_check();
  const EditSummary summary = work.run([&, path = path_of(folder)] { return edit(path, options); });
  return {summary.to_json(), summary.to_text()};
}

// `table` is a path or a Dataset.
template <EditSummary (*kEdit)(const std::string&, const EditTable&, const EditOptions&)>
auto with_table(const nb::bytes& folder, nb::handle table, const ComputeOptions& options) {
  const EditTable given = nb::isinstance<nb::bytes>(table)
                              ? EditTable(path_of(nb::borrow<nb::bytes>(table)))
                              : EditTable(nb::cast<Dataset>(table));
  return edited(folder, options, [&](auto& path, auto& own) { return kEdit(path, given, own); });
}

auto compute_columns(const nb::bytes& folder, nb::handle function, nb::handle elsewhere,
                     ComputeOptions options) {
  if (!elsewhere.is_none()) {
    options.executor = [elsewhere](const std::string& plan, const std::vector<int64_t>& tasks) {
      const AcquireGil lock;
      elsewhere(plan, tasks);
    };
  }
  const BatchFunction compute = batch_function(function);
  return edited(folder, std::move(options),
                [&](auto& path, auto& own) { return add_columns(path, compute, own); });
}

int64_t do_column_tasks(const nb::bytes& folder, nb::handle function, const std::string& plan,
                        const std::vector<int64_t>& tasks, int threads) {
  const BatchFunction compute = batch_function(function);
  return without_gil([&, path = path_of(folder)] {
    return run_column_tasks(path, compute, plan, tasks, {.threads = threads});
  });
}

}  // namespace

void bind_edit(nb::module_& module) {
  using Options = const ComputeOptions&;
  nb::class_<ComputeOptions>(module, "EditOptions")
      .def(nb::init<>())
      .def_rw("on", &ComputeOptions::on)
      .def_rw("columns", &ComputeOptions::columns)
      .def_rw("encoding", &ComputeOptions::encoding)
      .def_rw("delimiter", &ComputeOptions::delimiter)
      .def_rw("threads", &ComputeOptions::threads)
      .def_rw("quiet", &ComputeOptions::quiet)
      .def_rw("batch_size", &ComputeOptions::batch_size)
      .def_rw("function_name", &ComputeOptions::function_name);

  module.def("add_columns", with_table<add_columns>);
  module.def("update", with_table<update>);
  module.def("delete_keys", with_table<delete_rows>);
  module.def("compute_columns", compute_columns, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("run_column_tasks", do_column_tasks);
  module.def("delete_where", [](const nb::bytes& folder, nb::handle test, Options options) {
    return edited(folder, options,
                  [&](auto& path, auto& own) { return delete_rows(path, row_test(test), own); });
  });
  module.def("drop_columns",
             [](const nb::bytes& folder, const std::vector<std::string>& names, Options options) {
               return edited(folder, options,
                             [&](auto& path, auto& own) { return drop_columns(path, names, own); });
             });
  module.def("compact", [](const nb::bytes& folder, Options options) {
    return edited(folder, options, [](auto& path, auto& own) { return compact(path, own); });
  });
  module.def("restore", [](const nb::bytes& folder, int64_t revision, Options options) {
    return edited(folder, options,
                  [&](auto& path, auto& own) { return restore(path, revision, own); });
  });
  module.def("vacuum", [](const nb::bytes& folder, int64_t keep, Options options) {
    return edited(folder, options, [&](auto& path, auto& own) { return vacuum(path, keep, own); });
  });
  module.def("history", [](const nb::bytes& folder) {
    return without_gil([path = path_of(folder)] { return to_json(history(path)); });
  });
}

}  // namespace shardsmith::python
