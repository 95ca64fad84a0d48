#include "shardsmith/pack.h"

#include <arrow/record_batch.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "shardsmith/compat.h"
#include "shardsmith/dataset.h"
#include "shardsmith/detail/pack_options.h"
#include "shardsmith/exports.h"
#include "shardsmith/planned_pack.h"

namespace shardsmith::python {
namespace {

// Calls Python for (batch, rejects) or None. The caller keeps `function` alive.
InputBatch produce(nb::handle function, int64_t max_rows, Interruptible& work) {
  const AcquireGil lock;
  try {
    const nb::object result = function(max_rows);
    if (result.is_none()) return {};
    return {batch_from(result[0]), nb::cast<std::map<int64_t, std::string>>(result[1])};
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) work.interrupt(std::move(error));
    if (error.matches(nb::module_::import_("shardsmith._errors").attr("DataError"))) {
      throw DataError(nb::str(error.value()).c_str());
    }
    throw;
  }
}

// Arrow data, whose batches the pack may cut as it likes.
class BatchReader : public arrow::RecordBatchReader {
 public:
  explicit BatchReader(BatchProducer next) : next_(std::move(next)) {}
  std::shared_ptr<arrow::Schema> schema() const override { return nullptr; }
  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    *batch = next_(0).rows;
    return arrow::Status::OK();
  }

 private:
  BatchProducer next_;
};

Input to_input(nb::handle input, Interruptible& work) {
  if (nb::isinstance<nb::bytes>(input)) return path_of(nb::borrow<nb::bytes>(input));
  if (nb::isinstance<nb::list>(input)) {  // A dataset, and its steps.
    Input view = nb::cast<const Dataset&>(input[0]).batches();
    view.view_steps = path_of(nb::borrow<nb::bytes>(input[1]));
    return view;
  }
  if (nb::isinstance<nb::tuple>(input)) {
    Input named = to_input(input[1], work);
    named.split = nb::cast<std::string>(input[0]);
    return named;
  }
  if (PyIter_Check(input.ptr()) != 0) return sample_producer(input, work);
  BatchProducer next = [input, &work](int64_t max_rows) { return produce(input, max_rows, work); };
  if (nb::cast<bool>(input.attr("infers_types"))) return next;
  return std::shared_ptr<arrow::RecordBatchReader>(std::make_shared<BatchReader>(std::move(next)));
}

PackSummary pack(const std::string& kind, const nb::list& python_inputs, const nb::bytes& output,
                 const PackArguments& given) {
  Interruptible work;
  PackOptions options = given;
  options.on_progress = work.signal_check();
  std::vector<Input> inputs;
  for (const nb::handle input : python_inputs) inputs.push_back(to_input(input, work));
  return work.run([&, folder = path_of(output)] { return pack_as(kind, inputs, folder, options); });
}

// Returns false for a value of the wrong type. A path comes as bytes.
bool set_option(PackArguments& arguments, std::string_view name, nb::handle given) {
  const auto set = [&]<typename Value>(Value* value) {
    if constexpr (std::is_same_v<Value, std::optional<std::string>>) {
      if (nb::isinstance<nb::bytes>(given))
        return (*value = path_of(nb::borrow<nb::bytes>(given))).has_value();
    }
    return nb::try_cast(given, *value);
  };
  const auto option = std::ranges::find(pack_options(), name, &PackOption::name);
  return option != pack_options().end() && std::visit(set, option->member(arguments));
}

// Each option's name, value, kinds, default and help, and whether an append may not change it.
nb::list describe_options() {
  nb::list rows;
  for (const PackOption& option : pack_options()) {
    rows.append(std::tuple(option.name, option.value, option.kinds, option.default_text,
                           option.help, option.scope == PackOption::kFixed));
  }
  return rows;
}

PackSummary make_arrow(const nb::bytes& csv, const nb::bytes& output, int64_t start_id,
                       int64_t end_id) {
  Interruptible work;
  return work.run([&, list = path_of(csv), folder = path_of(output)] {
    return compat::make_arrow(
        list, folder, {.start_id = start_id, .end_id = end_id, .on_progress = work.signal_check()});
  });
}

// `source` is a path or a Dataset. Returns the paths written, and the warnings.
nb::tuple megatron(nb::handle source, const nb::bytes& output,
                   const std::optional<std::string>& split, bool quiet) {
  Interruptible work;
  std::vector<std::string> warnings;
  const ExportOptions options{split, quiet, work.signal_check(),
                              [&](const std::string& message) { warnings.push_back(message); }};
  const auto write = [&, to = path_of(output)](const auto& from) {
    return paths_object(work.run([&] { return export_megatron(from, to, options); }));
  };
  const nb::list written = nb::isinstance<nb::bytes>(source)
                               ? write(path_of(nb::borrow<nb::bytes>(source)))
                               : write(nb::cast<Dataset>(source));
  return nb::make_tuple(written, warnings);
}

struct OpenPlan {
  Interruptible work;
  PlannedPack plan;

  OpenPlan(const nb::bytes& folder, std::optional<Tokenizer> tokenizer, int threads,
           bool redo_rejects, std::optional<std::string> max_rejects, bool quiet,
           std::vector<Dataset> views)
      : plan(work.run([&, path = path_of(folder)] {
          return PlannedPack(
              path, {threads, std::move(tokenizer), redo_rejects, std::move(max_rejects), quiet,
                     work.signal_check(), std::move(views)});
        })) {}
};

// Returns the warnings.
template <auto kExport>
std::vector<std::string> export_samples(const nb::bytes& dataset, const nb::bytes& output,
                                        const std::optional<std::string>& split, bool quiet,
                                        const std::string& owner, const std::string& license) {
  Interruptible work;
  std::vector<std::string> warnings;
  const auto warn = [&](const std::string& message) { warnings.push_back(message); };
  work.run([&, from = path_of(dataset), to = path_of(output)] {
    kExport(from, to, {split, quiet, work.signal_check(), warn, owner, license});
  });
  return warnings;
}

}  // namespace

void bind_pack(nb::module_& module) {
  nb::class_<PackArguments>(module, "PackOptions")
      .def(nb::init<>())
      .def("set", set_option)
      .def_rw("tokenizer", &PackArguments::tokenizer)
      .def_rw("tokenizer_config", &PackArguments::tokenizer_config)
      .def_rw("tokenizer_json", &PackArguments::tokenizer_json)
      .def_rw("layout", &PackArguments::layout);

  nb::class_<PackSummary>(module, "PackSummary")
      .def("to_json", &PackSummary::to_json)
      .def("to_text", &PackSummary::to_text);

  nb::class_<OpenPlan>(module, "PlannedPack")
      .def(nb::init<const nb::bytes&, std::optional<Tokenizer>, int, bool,
                    std::optional<std::string>, bool, std::vector<Dataset>>(),
           nb::arg("folder"), nb::arg("tokenizer").none(), nb::arg("threads"),
           nb::arg("redo_rejects"), nb::arg("max_rejects").none(), nb::arg("quiet"),
           nb::arg("views"))
      .def("id", [](const OpenPlan& self) { return self.plan.id(); })
      .def("is_current",
           [](OpenPlan& self) { return self.work.run([&] { return self.plan.is_current(); }); })
      .def("share", [](const OpenPlan& self, int64_t worker,
                       int64_t workers) { return self.plan.share(worker, workers); })
      .def("run",
           [](OpenPlan& self, const std::vector<int64_t>& tasks) {
             return self.work.run([&] { return self.plan.run(tasks); });
           })
      .def("commit",
           [](OpenPlan& self) { return self.work.run([&] { return self.plan.commit(); }); });

  module.def("pack", pack);
  module.def("pack_options", describe_options);
  module.def("set_chat_python", [](const nb::bytes& program, const std::vector<nb::bytes>& path) {
    set_chat_python(path_of(program), paths_of(path));
  });
  module.def("parse_column_types", parse_column_types);
  for (const auto& [name, function] : {std::pair("export_cgns", &export_samples<export_cgns>),
                                       std::pair("export_plaid", &export_samples<export_plaid>)}) {
    module.def(name, function, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
               nb::arg());
  }
  module.def("export_megatron", megatron, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("make_arrow", make_arrow);
  module.def("parse_size", parse_size);
}

}  // namespace shardsmith::python
