#include "shardsmith/dataset.h"

#include <arrow/array/array_base.h>
#include <arrow/table.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.h"
#include "callbacks.h"
#include "plain_values.h"
#include "shardsmith/array.h"
#include "shardsmith/detail/front_end.h"
#include "shardsmith/detail/rows_in_place.h"

namespace shardsmith::python {
namespace {

template <typename Number>
using Numbers = nb::ndarray<const Number, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using RowNumbers = Numbers<int64_t>;

template <bool (*kHolds)(const arrow::Field&)>
std::vector<std::string> columns_that(const Dataset& dataset) {
  std::vector<std::string> names;
  for (const auto& field : dataset.schema()->fields()) {
    if (kHolds(*field)) names.push_back(field->name());
  }
  return names;
}

Rows take_rows(const Dataset& dataset, std::span<const int64_t> rows) {
  return {without_gil([&] { return dataset.take(rows); })};
}

nb::str key_of(const arrow::Field& field) {
  return nb::str(field.name().data(), field.name().size());
}

// Empty unless the rows can be converted where they lie, which for a few is the quicker by far.
std::vector<Run> plain_runs(const Dataset& dataset, int64_t begin, int64_t end) {
  const auto plain = [](const FieldPtr& field) { return has_plain_values(*field); };
  if (begin < 0 || begin >= end || end > dataset.size() ||
      !std::ranges::all_of(dataset.schema()->fields(), plain)) {
    return {};
  }
  return rows_in_place(dataset, begin, end);
}

// The commonest read, in one call. The row exists.
nb::dict python_row(const Dataset& dataset, int64_t row) {
  if (row < 0) row += dataset.size();
  const std::vector<Run> runs = plain_runs(dataset, row, row + 1);
  if (runs.empty()) return take_rows(dataset, {&row, 1}).to_dict(true, nullptr);
  nb::dict result;
  for (int i = 0; const Run& run : runs) {
    result[key_of(*dataset.schema()->field(i++))] = plain_value(*run.array, run.start);
  }
  return result;
}

Rows slice_rows(const Dataset& dataset, int64_t begin, int64_t end) {
  return {without_gil([&] { return dataset.slice(begin, end); })};
}

nb::dict python_slice(const Dataset& dataset, int64_t begin, int64_t end) {
  const std::vector<Run> runs = plain_runs(dataset, begin, end);
  if (runs.empty()) return slice_rows(dataset, begin, end).to_dict(false, nullptr);
  nb::dict result;
  auto next = runs.begin();
  for (const FieldPtr& field : dataset.schema()->fields()) {
    const auto first = next;
    for (int64_t row = begin; row < end; ++next) row += next->length;
    result[key_of(*field)] = plain_values({first, next});
  }
  return result;
}

}  // namespace

nb::dict Rows::to_dict(bool first_only, const SampleReader* samples) const {
  nb::dict result;
  for (int i = 0; i < table->num_columns(); ++i) {
    const nb::list values = samples != nullptr && holds_samples(*table->field(i))
                                ? samples_of(*samples, *table->column(i))
                                : to_python(table->field(i), *table->column(i));
    result[key_of(*table->field(i))] = first_only ? nb::object(values[0]) : nb::object(values);
  }
  return result;
}

nb::list Rows::to_arrays(const SampleReader* samples) const {
  nb::list result;
  for (int i = 0; const FieldPtr& field : table->schema()->fields()) {
    const arrow::ChunkedArray& column = *table->columns()[i++];
    result.append(nb::make_tuple(field->name(), samples != nullptr && holds_samples(*field)
                                                    ? samples_of(*samples, column)
                                                    : to_numpy(field, column)));
  }
  return result;
}

void bind_dataset(nb::module_& module) {
  nb::class_<Rows>(module, "Rows")
      .def("size", [](const Rows& self) { return self.table->num_rows(); })
      .def("row", [](const Rows& self, int64_t row) { return Rows{self.table->Slice(row, 1)}; })
      .def("slice", [](const Rows& self, int64_t first,
                       int64_t most) { return Rows{self.table->Slice(first, most)}; })
      .def("no_rows",
           [](const Rows& self) {
             // Without its metadata, from which a frame's index might be added again.
             return from_arrow(self.table->Slice(0, 0)->ReplaceSchemaMetadata(nullptr));
           })
      .def("to_arrow", [](const Rows& self) { return to_pyarrow(*self.table); })
      .def("columns",
           [](const Rows& self, const std::vector<int>& positions) {
             return to_pyarrow(*unwrapped(self.table->SelectColumns(positions)));
           })
      .def("to_arrays", &Rows::to_arrays, nb::arg().none())
      .def("to_dict", &Rows::to_dict, nb::arg(), nb::arg().none() = nb::none());

  nb::class_<arrow::RecordBatchReader>(module, "Batches")
      .def("__iter__", [](nb::object self) { return self; })
      .def("__next__", [](arrow::RecordBatchReader& self) {
        const auto batch = unwrapped(without_gil([&] { return self.Next(); }));
        if (!batch) throw nb::stop_iteration();
        return to_pyarrow(*batch);
      });

  nb::class_<Dataset>(module, "Dataset")
      .def("size", &Dataset::size)
      .def("schema", [](const Dataset& self) { return to_pyarrow(self.schema()); })
      .def("array_columns", columns_that<holds_arrays>)
      .def("sample_columns", columns_that<holds_samples>)
      .def("class_names", &Dataset::class_names)
      .def("version", &Dataset::version)
      .def("shard_rows", &Dataset::shard_rows)
      .def("batches", [](const Dataset& self) { return self.batches(); })
      .def("repeats", &Dataset::repeats)
      .def("shuffle", &Dataset::shuffle)
      .def("select_slice",
           [](const Dataset& self, nb::handle rows) { return self.select(slice_of(rows)); })
      .def("select",
           [](const Dataset& self, const RowNumbers& rows) {
             return self.select(std::vector(rows.data(), rows.data() + rows.size()));
           })
      .def("source_rows",
           [](const Dataset& self) {
             const std::vector<int64_t> rows = self.source_rows();
             return nb::bytes(rows.data(), rows.size() * sizeof(int64_t));
           })
      .def("filter",
           [](const Dataset& self, const std::vector<std::string>& columns, nb::handle test) {
             return without_gil([&] { return self.filter(columns, row_test(test)); });
           })
      .def("map",
           [](const Dataset& self, const std::vector<std::string>& columns, nb::handle function) {
             const BatchFunction compute = batch_function(function);
             return without_gil([&] { return self.map(compute, columns); });
           })
      .def("sort",
           [](const Dataset& self, const std::vector<std::pair<std::string, bool>>& given) {
             std::vector<SortKey> keys;
             keys.reserve(given.size());
             for (const auto& [column, descending] : given) keys.push_back({column, descending});
             return without_gil([&] { return self.sort(keys); });
           })
      .def(
          "resample",
          [](const Dataset& self, const Numbers<double>& weights, std::optional<int64_t> length,
             uint64_t seed) {
            return self.resample({weights.data(), weights.size()}, length, seed);
          },
          nb::arg(), nb::arg().none(), nb::arg())
      .def(
          "stats",
          [](const Dataset& self, const std::optional<std::vector<std::string>>& columns,
             const std::optional<AxisName>& axis) {
            return without_gil([&] { return self.stats(columns, axis); });
          },
          nb::arg().none(), nb::arg().none())
      .def("column_names", &Dataset::column_names)
      .def("remove_columns", &Dataset::remove_columns)
      .def("rename_columns", &Dataset::rename_columns)
      .def("shard", &Dataset::shard)
      .def("train_test_split", &Dataset::train_test_split)
      .def("stream", stream_of)
      .def("unique",
           [](const Dataset& self, const std::vector<std::string>& columns) {
             return without_gil([&] { return self.unique(columns); });
           })
      .def("join",
           [](const Dataset& self, const Dataset& other, const std::vector<std::string>& on,
              const std::string& missing, const std::string& repeated, const std::string& how) {
             return without_gil([&] { return self.join(other, {on, missing, repeated, how}); });
           })
      .def("python_row", python_row)
      .def("python_slice", python_slice)
      .def(
          "take_list",
          [](const Dataset& self, const std::vector<int64_t>& rows) {
            return take_rows(self, rows);
          },
          nb::arg("rows").noconvert())
      .def("select_columns", &Dataset::select_columns)
      .def("row", [](const Dataset& self, int64_t row) { return take_rows(self, {&row, 1}); })
      .def("take",
           [](const Dataset& self, const RowNumbers& rows) {
             return take_rows(self, {rows.data(), rows.size()});
           })
      .def("slice", slice_rows);

  module.def(
      "open",
      [](const std::vector<nb::bytes>& given, std::optional<std::string> split,
         std::optional<std::string> version, std::optional<std::string> config,
         std::optional<int64_t> revision) {
        const std::vector<std::string> paths = paths_of(given);
        std::vector<std::string> warnings;
        Dataset rows = without_gil([&] {
          return open(paths,
                      {.split = std::move(split),
                       .version = std::move(version),
                       .config = std::move(config),
                       .on_warning = [&](const std::string& text) { warnings.push_back(text); },
                       .revision = revision});
        });
        return std::pair(std::move(rows), std::move(warnings));
      },
      nb::arg("paths"), nb::arg("split").none(), nb::arg("version").none(),
      nb::arg("config").none(), nb::arg("revision").none());
  module.def("from_arrow", [](nb::handle table) { return from_arrow(table_from(table)); });
  module.def("pinned", [](const nb::bytes& given) {
    const std::string path = without_gil([own = paths_of({given})[0]] { return pinned_path(own); });
    return nb::bytes(path.data(), path.size());
  });
  module.def("concat", concat);
  module.def(
      "mix",
      [](const std::vector<Dataset>& parts, std::vector<double> weights,
         std::optional<int64_t> length, uint64_t seed,
         const std::vector<std::pair<int64_t, std::vector<double>>>& phases) {
        MixOptions options{std::move(weights), length, seed};
        for (const auto& [items, shares] : phases) options.phases.push_back({items, shares});
        return mix(parts, options);
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());

  module.def("to_python", [](nb::handle array) {
    const ArrayPtr values = array_from(array);
    return to_python(arrow::field("", values->type()), arrow::ChunkedArray(values));
  });
  module.def("ragged_tensor",
             [](nb::handle element) { return to_pyarrow(ragged_tensor(field_from(element))); });
  module.def("is_ragged_tensor",
             [](nb::handle type) { return is_ragged_tensor(*field_from(type)->type()); });
}

}  // namespace shardsmith::python
