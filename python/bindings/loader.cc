#include "shardsmith/loader.h"

#include <arrow/table.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <set>

#include "bindings.h"
#include "shardsmith/exports.h"

namespace shardsmith::python {
namespace {

using Sizes = std::vector<std::pair<int64_t, int64_t>>;
using PlainStats = std::vector<
    std::tuple<std::string, std::vector<double>, std::vector<double>, std::optional<int64_t>>>;

Sizes sizes_of(const std::vector<Bucket>& buckets) {
  Sizes sizes;
  for (const auto [height, width] : buckets) sizes.emplace_back(height, width);
  return sizes;
}

std::vector<Bucket> buckets_of(const Sizes& sizes) {
  std::vector<Bucket> buckets;
  buckets.reserve(sizes.size());
  for (const auto& [height, width] : sizes) buckets.push_back({height, width});
  return buckets;
}

// The items, the first one's position, the rows or None, the tensors by name, and the cause for
// each item that was replaced.
nb::object batch_object(Batch batch) {
  nb::dict tensors;
  for (const BatchTensor& tensor : batch.tensors) {
    const nb::object array = array_view(tensor.dtype, tensor.shape, tensor.bytes, View::kWritable);
    tensors[nb::cast(tensor.name)] = tensor.shape.empty() ? array.attr("item")() : array;
  }
  nb::dict replaced;
  for (const Replacement& one : batch.replaced) {
    replaced[nb::cast(one.item)] = nb::bytes(one.cause.data(), one.cause.size());
  }
  return nb::make_tuple(
      nb::bytes(batch.items.data(), batch.items.size() * sizeof(int64_t)), batch.position,
      batch.table ? nb::cast(Rows{std::move(batch.table)}) : nb::none(), tensors, replaced);
}

// Closing waits for the threads, and so must not hold the GIL.
struct OpenStream {
  std::optional<BatchStream> stream;
  std::set<std::string> warned;

  nb::object next() {
    if (!stream) return nb::none();
    std::optional<Batch> batch = without_gil([&] { return stream->next(); });
    if (!batch) return nb::none();
    // The user's loop lies this many frames up, past the loader's generators.
    constexpr int kStackLevel = 6;
    for (const std::string& warning : batch->warnings) {
      if (warned.insert(warning).second &&
          PyErr_WarnFormat(PyExc_UserWarning, kStackLevel, "%s", warning.c_str()) < 0) {
        throw nb::python_error();
      }
    }
    return batch_object(std::move(*batch));
  }
};

// The paths that it wrote, and its warnings.
std::pair<nb::list, std::vector<std::string>> write_indexkits(
    const nb::bytes& dataset, const nb::bytes& output, const std::optional<std::string>& split,
    const Sizes& buckets, int64_t min_size, bool unique) {
  Interruptible work;
  std::vector<std::string> warnings;
  const auto keep = [&](const std::string& warning) { warnings.push_back(warning); };
  const nb::list paths = paths_object(work.run([&, from = path_of(dataset), to = path_of(output)] {
    return export_indexkits(from, to, {split, true, work.signal_check(), keep},
                            {buckets_of(buckets), min_size, unique});
  }));
  return {paths, warnings};
}

}  // namespace

void bind_loader(nb::module_& module) {
  nb::class_<LoaderOptions>(module, "LoaderOptions")
      .def(nb::init<>())
      .def_rw("batch_size", &LoaderOptions::batch_size)
      .def_rw("seed", &LoaderOptions::seed)
      .def_rw("shuffle", &LoaderOptions::shuffle)
      .def_rw("block", &LoaderOptions::block)
      .def_rw("rank", &LoaderOptions::rank)
      .def_rw("world_size", &LoaderOptions::world_size)
      .def_rw("remainder", &LoaderOptions::remainder)
      .def_rw("context", &LoaderOptions::context)
      .def_prop_rw(
          "buckets", [](const LoaderOptions& self) { return sizes_of(self.buckets); },
          [](LoaderOptions& self, const Sizes& sizes) { self.buckets = buckets_of(sizes); })
      .def_rw("min_size", &LoaderOptions::min_size)
      .def_rw("crop", &LoaderOptions::crop)
      .def_rw("steps", &LoaderOptions::steps)
      .def_rw("points", &LoaderOptions::points)
      .def_rw("fields", &LoaderOptions::fields)
      .def_rw("threads", &LoaderOptions::threads)
      .def_rw("prefetch_bytes", &LoaderOptions::prefetch_bytes)
      .def_rw("pool_bytes", &LoaderOptions::pool_bytes)
      .def_rw("decode", &LoaderOptions::decode)
      .def_rw("on_error", &LoaderOptions::on_error)
      .def_rw("packing", &LoaderOptions::packing)
      .def_rw("style", &LoaderOptions::style)
      .def_rw("overlong", &LoaderOptions::overlong)
      .def_rw("group_by_length", &LoaderOptions::group_by_length)
      .def_rw("pad", &LoaderOptions::pad)
      .def_rw("crop_dims", &LoaderOptions::crop_dims)
      .def_rw("foreground", &LoaderOptions::foreground)
      .def_prop_rw(
          "normalize", [](const LoaderOptions& self) { return self.normalize; },
          [](LoaderOptions& self, const PlainStats& stats) {
            self.normalize.clear();
            for (const auto& [name, mean, deviation, axis] : stats)
              self.normalize.emplace_back(
                  name, ColumnStats{.mean = mean, .deviation = deviation, .axis = axis});
          })
      .def_rw("graph", &LoaderOptions::graph);

  nb::class_<OpenStream>(module, "BatchStream")
      .def("next", &OpenStream::next)
      .def("close", [](OpenStream& self) { without_gil([&] { self.stream.reset(); }); });

  nb::class_<Loader>(module, "Loader")
      .def("__init__",
           [](Loader* self, const Dataset& dataset, const LoaderOptions& options) {
             new (self) Loader(without_gil([&] { return Loader(dataset, options); }));
           })
      .def("size", &Loader::size)
      .def("steps", &Loader::steps)
      .def("threads", &Loader::threads)
      .def("stream", [](const Loader& self, int64_t epoch,
                        int64_t step) { return OpenStream{self.stream(epoch, step)}; })
      .def("fingerprint",
           [](const Loader& self) { return without_gil([&] { return self.fingerprint(); }); })
      .def("has_phases", &Loader::has_phases)
      .def("fingerprint_at",
           [](const Loader& self, int64_t epoch, int64_t drawn) {
             return without_gil([&] { return self.fingerprint(epoch, drawn); });
           })
      .def("rows_of",
           [](const Loader& self, int64_t epoch, int64_t step) {
             std::vector<std::pair<std::vector<int64_t>, int64_t>> rows;
             for (auto& [source, row] : without_gil([&] { return self.rows_of(epoch, step); })) {
               rows.emplace_back(std::move(source), row);
             }
             return rows;
           })
      .def("place_of",
           [](const Loader& self, int64_t item) {
             const std::string place = without_gil([&] { return self.place_of(item); });
             return nb::bytes(place.data(), place.size());
           })
      .def("warnings", &Loader::warnings)
      .def("repeats", &Loader::repeats)
      .def("left_out", &Loader::left_out)
      .def("overlong", &Loader::overlong);

  module.def("with_threads", [](int threads, nb::handle function, const nb::args& arguments) {
    nb::object result;
    run_with_threads(threads,
                     [&] { result = own(PyObject_CallObject(function.ptr(), arguments.ptr())); });
    return result;
  });
  module.def("buckets_by_step",
             [](int64_t base, int64_t step) { return sizes_of(buckets_by_step(base, step)); });
  module.def("buckets_by_ratio",
             [](int64_t base, const std::vector<std::string>& ratios, int64_t align) {
               return sizes_of(buckets_by_ratio(base, ratios, align));
             });
  module.def("buckets_of_sizes", [](const std::vector<std::string>& sizes) {
    return sizes_of(buckets_of_sizes(sizes));
  });
  module.def("export_indexkits", write_indexkits, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg(), nb::arg());
}

}  // namespace shardsmith::python
