#include "shardsmith/array.h"

#include <arrow/buffer.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "bindings.h"
#include "callbacks.h"
#include "result_memory.h"
#include "shardsmith/detail/netcdf.h"

namespace shardsmith::python {
namespace {

using Name = std::optional<std::string>;

// Like Python's own slices, it clips numbers that do not fit.
std::optional<int64_t> bound_of(nb::handle value) {
  if (value.is_none()) return std::nullopt;
  const Py_ssize_t number = PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return number;
}

// An index array comes as a tuple of its flat values, its shape, and its mask's length or None.
Index index_of(nb::handle part) {
  if (part.is_none()) return NewAxis();
  if (part.is(nb::ellipsis())) return Ellipsis();
  if (nb::isinstance<nb::slice>(part)) return slice_of(part);
  if (!nb::isinstance<nb::tuple>(part)) return bound_of(part).value_or(0);
  const auto values = nb::cast<nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig>>(part[0]);
  return IndexArray{
      {values.data(), values.data() + values.size()}, nb::cast<Shape>(part[1]), bound_of(part[2])};
}

Key key_of(const nb::list& parts) {
  Key key;
  for (const nb::handle part : parts) key.push_back(index_of(part));
  return key;
}

// `out` is None, or an array in C order of the result's shape and dtype.
nb::object read(const Array& array, const nb::list& parts, nb::handle dtype, nb::handle out) {
  const Key key = key_of(parts);
  const nb::object result =
      out.is_none() ? empty_result(array.shape_of(key), dtype) : nb::borrow(out);
  without_gil([&, bytes = bytes_of_result(result)] { array.read(key, bytes); });
  return result;
}

nb::dict attributes_dict(const Attributes& attributes) {
  nb::dict packed;
  for (const auto& [name, value] : attributes) {
    packed[nb::str(name.data(), name.size())] = nb::bytes(value.data(), value.size());
  }
  return packed;
}

Array::Description describe(Shape shape, std::string dtype, const nb::dict& attributes, Dims dims) {
  Array::Description description{std::move(shape), std::move(dtype), {}, std::move(dims)};
  for (const auto [name, value] : attributes) {
    description.attributes[nb::cast<std::string>(name)] = path_of(nb::borrow<nb::bytes>(value));
  }
  return description;
}

// The caller keeps `function` alive. It is given a box, and a view of the memory to fill.
Array from_function(nb::handle function, const Array::Description& description, Shape chunks) {
  const auto call = [function](const Shape& start, const Shape& shape, std::span<std::byte> out) {
    const CallbackScope scope;
    const nb::object view = own(
        PyMemoryView_FromMemory(reinterpret_cast<char*>(out.data()), std::ssize(out), PyBUF_WRITE));
    function(start, shape, view);
  };
  return Array::from_function(call, description, std::move(chunks));
}

nb::object write(const Array& array, const std::optional<nb::bytes>& path,
                 WriteArrayOptions options) {
  Interruptible work;
  options.on_progress = work.signal_check();
  if (!path) {
    const auto contents = work.run([&] { return write_array(array, options); });
    return array_view("u1", {contents->size()}, contents, View::kReadOnly).attr("data");
  }
  work.run([&, file = path_of(*path)] { write_array(file, array, options); });
  return nb::none();
}

}  // namespace

Slice slice_of(nb::handle slice) {
  return {bound_of(slice.attr("start")), bound_of(slice.attr("stop")),
          bound_of(slice.attr("step")).value_or(1)};
}

void bind_array(nb::module_& module) {
  nb::class_<Array::Description>(module, "ArrayDescription").def(nb::new_(&describe));

  nb::class_<ArrayLayout>(module, "ArrayLayout")
      .def(nb::init<>())
      .def_rw("chunks", &ArrayLayout::chunks)
      .def_rw("blocks", &ArrayLayout::blocks)
      .def_rw("patch", &ArrayLayout::patch)
      .def_rw("codec", &ArrayLayout::codec)
      .def_rw("level", &ArrayLayout::level)
      .def_rw("filters", &ArrayLayout::filters);

  nb::class_<Array>(module, "Array")
      .def_static("from_memory",
                  [](uintptr_t address, const Array::Description& description, Shape strides) {
                    return Array::from_memory(std::bit_cast<const void*>(address), description,
                                              std::move(strides));
                  })
      .def_static("from_function", from_function)
      .def("shape", &Array::shape)
      .def("dtype", &Array::dtype)
      .def("chunks", &Array::chunks)
      .def("attributes",
           [](const Array& array) {
             return attributes_dict(without_gil([&] { return array.attributes(); }));
           })
      .def("dims", [](const Array& array) { return without_gil([&] { return array.dims(); }); })
      .def("decoded",
           [](const Array& array) { return without_gil([&] { return array.decoded(); }); })
      .def("info_json",
           [](const Array& array) { return without_gil([&] { return array.info().to_json(); }); })
      .def("shape_of",
           [](const Array& array, const nb::list& parts) { return array.shape_of(key_of(parts)); })
      .def("read", read, nb::arg(), nb::arg(), nb::arg().none())
      .def(
          "write",
          [](const Array& array, const std::optional<nb::bytes>& path, const Name& name,
             const ArrayLayout& layout, int threads,
             bool no_sync) { return write(array, path, {name, layout, threads, no_sync}); },
          nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());

  nb::class_<ArrayWriter>(module, "ArrayWriter")
      .def("write",
           [](ArrayWriter& writer, const nb::list& parts, const Array& values) {
             without_gil([&, key = key_of(parts)] { writer.write(key, values); });
           })
      .def("close", [](ArrayWriter& writer) { without_gil([&] { writer.close(); }); });

  module.def(
      "create_array",
      [](const nb::bytes& path, const Array::Description& description, const Name& name,
         const ArrayLayout& layout, int threads, bool no_sync) {
        return without_gil([&, file = path_of(path)] {
          return create_array(file, description, {name, layout, threads, no_sync});
        });
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());

  module.def("concat_arrays", [](const std::vector<Array>& arrays, int axis) {
    return without_gil([&] { return concat_arrays(arrays, axis); });
  });
  module.def("concat_arrays", [](const std::vector<Array>& arrays, const std::string& dim) {
    return without_gil([&] { return concat_arrays(arrays, dim); });
  });
  module.def("array_names", [](const nb::bytes& path) {
    return without_gil([file = path_of(path)] { return array_names(file); });
  });
  module.def("is_netcdf_or_hdf5", [](const nb::bytes& path) {
    return without_gil([file = path_of(path)] { return is_netcdf_or_hdf5(file); });
  });
  module.def("read_text_array", [](const nb::bytes& path, const std::string& name) -> nb::object {
    const auto found =
        without_gil([&, file = path_of(path)] { return read_text_array(file, name); });
    if (!found) return nb::none();
    return nb::make_tuple(found->shape, found->texts, attributes_dict(found->attributes),
                          found->dims);
  });
  module.def("group_attributes", [](const nb::bytes& path, const std::string& group) {
    return attributes_dict(
        without_gil([&, file = path_of(path)] { return group_attributes(file, group); }));
  });

  module.def(
      "open_array",
      [](nb::handle source, const Name& name) {
        const bool is_path = nb::isinstance<nb::bytes>(source);
        const std::string path = is_path ? path_of(nb::borrow<nb::bytes>(source)) : "";
        const auto contents = is_path ? nullptr : buffer_from(source);
        return without_gil(
            [&] { return is_path ? open_array(path, name) : open_array(contents, name); });
      },
      nb::arg(), nb::arg().none());
}

}  // namespace shardsmith::python
