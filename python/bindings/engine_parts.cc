#include "shardsmith/detail/engine_parts.h"

#include <arrow/memory_pool.h>
#include <arrow/table.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "shardsmith/cache.h"
#include "shardsmith/dataset.h"

namespace shardsmith::python {
namespace {

// Reads a batch at a time. Each row is a copy, so that one that is kept does not hold its batch.
class RowIterator {
 public:
  explicit RowIterator(const Dataset& rows) : batches_(rows.batches()) {}

  Rows next() {
    while (!batch_ || row_ == batch_->size()) {
      const auto batch = unwrapped(without_gil([&] { return batches_->Next(); }));
      if (!batch) throw nb::stop_iteration();
      // Without its metadata, from which a frame's index might be added again.
      batch_ = from_arrow(arrow::Table::Make(batch->schema()->RemoveMetadata(), batch->columns(),
                                             batch->num_rows()));
      schema_ = batch->schema();
      row_ = 0;
    }
    const int64_t row = row_++;
    return {arrow::Table::Make(schema_, batch_->take({&row, 1})->columns(), 1)};
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<arrow::Schema> schema_;
  std::optional<Dataset> batch_;
  int64_t row_ = 0;
};

}  // namespace

void bind_engine_parts(nb::module_& module) {
  module.def("set_cache_size", &set_cache_size);
  module.def("allocated_bytes", [] { return arrow::default_memory_pool()->bytes_allocated(); });
  module.def("most_allocated_bytes", [] { return arrow::default_memory_pool()->max_memory(); });
  nb::class_<RowIterator>(module, "RowIterator")
      .def(nb::init<const Dataset&>())
      .def("__iter__", [](nb::object self) { return self; })
      .def("__next__", &RowIterator::next);
  module.def("widen_numbers", [](nb::handle first, nb::handle second) {
    return to_pyarrow(widen_numbers(field_from(first)->type(), field_from(second)->type()));
  });
  module.def("show_progress", [](const nb::iterable& steps, bool quiet) {
    run_with_progress(quiet, [&](const ProgressCallback& show) {
      for (const nb::handle step : steps) {
        show({nb::cast<int64_t>(step[0]), nb::cast<int64_t>(step[1]), nb::cast<int64_t>(step[2]),
              nb::cast<double>(step[3])});
      }
    });
  });
  module.def("replace_file_set",
             [](const nb::bytes& folder, const std::string& index_name, nb::handle write) {
               Interruptible().run([&, path = path_of(folder)] {
                 replace_file_set(path, index_name, [&](const std::string& scratch) {
                   const AcquireGil lock;
                   const nb::object files = write(nb::bytes(scratch.data(), scratch.size()));
                   return FileSet{nb::cast<std::vector<std::string>>(files[0]),
                                  nb::cast<std::vector<std::string>>(files[1]),
                                  nb::cast<std::string>(files[2])};
                 });
               });
             });
}

}  // namespace shardsmith::python
