// CGNS/Python trees to and from the engine's, without copying their arrays.

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/chunked_array.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "bindings.h"
#include "numpy_api.h"
#include "shardsmith/detail/plaid_survey.h"
#include "shardsmith/sample.h"

namespace shardsmith::python {
namespace {

nb::str text_object(std::string_view text) { return nb::str(text.data(), text.size()); }

nb::object value_object(const std::optional<NodeValue>& value) {
  return value ? array_view(value->dtype, value->shape, value->bytes, View::kFortran) : nb::none();
}

// Keeps the objects of the nodes that have been read, since most are in every step.
struct KeptSample : Sample {
  struct Objects {
    nb::object name;
    nb::object value;
    nb::object label;
  };
  std::vector<Objects> kept;

  void read_missing(std::span<const NodePlace> places) {
    std::vector<int32_t> missing;
    for (const NodePlace& place : places) {
      if (place.number >= std::ssize(kept)) kept.resize((size_t{2} * place.number) + 32);
      if (!kept[place.number].name) missing.push_back(place.number);
    }
    if (missing.empty()) return;
    const std::vector<Node> read = without_gil([&] { return nodes(missing); });
    for (size_t i = 0; i < read.size(); ++i) {
      Objects made{text_object(read[i].name), value_object(read[i].value),
                   text_object(read[i].label)};
      kept[missing[i]] = std::move(made);
    }
  }

  nb::object tree_object(std::optional<double> time) {
    nb::object root;
    // The children of the last node of each depth.
    std::vector<nb::list> open;
    const std::vector<NodePlace> places = outline(time);
    read_missing(places);
    for (const auto [number, depth] : places) {
      Objects parts = kept[number];
      open.resize(depth);
      nb::list children;
      nb::object entry = own(PyList_New(4));
      NB_LIST_SET_ITEM(entry.ptr(), 0, parts.name.release().ptr());
      NB_LIST_SET_ITEM(entry.ptr(), 1, parts.value.release().ptr());
      NB_LIST_SET_ITEM(entry.ptr(), 2, children.inc_ref().ptr());
      NB_LIST_SET_ITEM(entry.ptr(), 3, parts.label.release().ptr());
      if (depth == 0) root = entry;
      if (depth > 0) open.back().append(entry);
      open.push_back(std::move(children));
    }
    return root;
  }
};

// Turns what a Python generator yields into events: (time, tree) for a step, (None, row, problem)
// at the end of a sample.
class SampleFeed {
 public:
  SampleFeed(nb::handle events, Interruptible& work) : events_(events), work_(work) {}
  SampleFeed(const SampleFeed&) = delete;
  SampleFeed& operator=(const SampleFeed&) = delete;
  ~SampleFeed() {
    const AcquireGil lock;
    held_.clear();
  }

  SampleEvent next() {
    const AcquireGil lock;
    held_.clear();
    try {
      return convert(PyIter_Next(events_.ptr()));
    } catch (nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) work_.interrupt(std::move(error));
      throw;
    }
  }

 private:
  SampleEvent convert(PyObject* yielded) {
    if (yielded == nullptr && PyErr_Occurred() == nullptr) return {};
    const nb::object item = own(yielded);
    if (item[0].is_none()) {
      SampleEvent end{.kind = SampleEvent::Kind::kEndOfSample,
                      .problem = nb::cast<std::string>(item[2])};
      if (!item[1].is_none()) end.row = batch_from(item[1]);
      if (end.problem.empty()) end.problem = std::move(problem_);
      problem_.clear();
      return end;
    }
    SampleEvent step{.kind = SampleEvent::Kind::kStep, .time = nb::cast<double>(item[0])};
    try {
      nodes_left_ = kMostNodes;
      step.tree = node_of(item[1], "", 0);
    } catch (const DataError& error) {
      if (problem_.empty()) problem_ = error.what();
      step.tree = {.name = "CGNSTree"};
    }
    return step;
  }

  static std::string name_of(nb::handle text, const std::string& place) {
    Py_ssize_t size = 0;
    const char* utf8 =
        PyUnicode_Check(text.ptr()) ? PyUnicode_AsUTF8AndSize(text.ptr(), &size) : nullptr;
    if (utf8 != nullptr) return {utf8, static_cast<size_t>(size)};
    PyErr_Clear();
    throw DataError(place + " has a name or label that is not text");
  }

  static bool is_sequence(nb::handle value) {
    return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
  }

  Node node_of(nb::handle given, const std::string& parent, int depth) {
    const std::string place = depth == 0 ? "the root" : "a child of '" + parent + "'";
    if (!is_sequence(given) || nb::len(given) != 4) {
      throw DataError(place + " is not a list of name, value, children and label");
    }
    if (depth > kDeepest || --nodes_left_ < 0) {
      throw DataError("the tree is deeper than 64 levels or has over 4,000,000 nodes");
    }
    Node node{.name = name_of(given[0], place), .label = name_of(given[3], place)};
    const std::string path = depth < 2 ? node.name : parent + "/" + node.name;
    if (const nb::object value = given[1]; !value.is_none()) node.value = value_of(value, path);
    const nb::object children = given[2];
    if (children.is_none()) return node;
    if (!is_sequence(children)) throw DataError("the children of '" + path + "' are not a list");
    node.children.reserve(nb::len(children));
    for (const nb::handle child : children)
      node.children.push_back(node_of(child, path, depth + 1));
    return node;
  }

  NodeValue value_of(nb::object value, const std::string& path) {
    const auto as_array = [&] { return reinterpret_cast<PyArrayObject*>(value.ptr()); };
    const auto is_ready = [&] {
      const int type = PyArray_TYPE(as_array());
      return PyArray_IS_F_CONTIGUOUS(as_array()) && PyArray_ISNOTSWAPPED(as_array()) &&
             (PyTypeNum_ISNUMBER(type) || type == NPY_STRING);
    };
    if (!PyArray_CheckExact(value.ptr()) || !is_ready()) {
      value = nb::module_::import_("shardsmith._sample_inputs").attr("plain_value")(value);
      if (nb::isinstance<nb::str>(value)) {
        throw DataError("the value of '" + path + "' " + nb::cast<std::string>(value));
      }
    }
    PyArrayObject* const array = as_array();
    const PyArray_Descr* const descr = PyArray_DESCR(array);
    const auto width = PyArray_ITEMSIZE(array);
    std::string dtype;
    if (PyTypeNum_ISNUMBER(descr->type_num)) {
      dtype = std::string{width == 1 ? '|' : '<', descr->kind} + std::to_string(width);
    } else {
      dtype = nb::cast<std::string>(value.attr("dtype").attr("str"));
    }
    held_.push_back(value);
    return {dtype, Shape(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)),
            std::make_shared<arrow::Buffer>(static_cast<const uint8_t*>(PyArray_DATA(array)),
                                            PyArray_NBYTES(array))};
  }

  static constexpr int kDeepest = 64;
  static constexpr int64_t kMostNodes = 4'000'000;

  nb::handle events_;
  Interruptible& work_;
  /// The arrays of the last step, which the engine borrows.
  std::vector<nb::object> held_;
  std::string problem_;
  int64_t nodes_left_ = 0;
};

nb::list read_samples(const SampleReader& reader, nb::handle array) {
  return samples_of(reader, arrow::ChunkedArray(array_from(array)));
}

nb::list field_values(const KeptSample& sample, const std::string& path,
                      std::optional<std::vector<double>> times, nb::handle points) {
  FieldOptions options{std::move(times)};
  if (nb::isinstance<nb::slice>(points)) {
    options.point_slice = slice_of(points);
  } else if (!points.is_none()) {
    const auto numbers = nb::cast<nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig>>(points);
    options.points.emplace(numbers.data(), numbers.data() + numbers.size());
  }
  const auto values = without_gil([&] { return sample.field(path, options); });
  nb::list result;
  for (const std::optional<NodeValue>& value : values) result.append(value_object(value));
  return result;
}

// The count of samples, the labels, and (path, dtype, rank, hash, value) for each feature.
nb::tuple survey_events(nb::handle events) {
  Interruptible work;
  const SampleProducer samples = sample_producer(events, work);
  const compat::PlaidSurvey survey = work.run([&] { return compat::survey_for_plaid(samples); });
  nb::dict labels;
  for (const std::string& path : survey.order) labels[text_object(path)] = survey.labels.at(path);
  nb::list features;
  for (const compat::PlaidFeature& feature : survey.features) {
    nb::object value = nb::none();
    if (feature.value) {
      const compat::PlaidValue* const dense = &*feature.value;
      nb::list strings;
      for (const std::string& text : dense->strings)
        strings.append(nb::bytes(text.data(), text.size()));
      value = dense->dtype.empty()
                  ? strings
                  : array_view(dense->dtype, dense->shape, dense->bytes, View::kReadOnly);
    }
    features.append(nb::make_tuple(feature.path, feature.dtype, feature.rank, feature.hash, value));
  }
  return nb::make_tuple(survey.samples, labels, features);
}

}  // namespace

SampleProducer sample_producer(nb::handle events, Interruptible& work) {
  need_numpy();
  return [feed = std::make_shared<SampleFeed>(events, work)] { return feed->next(); };
}

nb::list samples_of(const SampleReader& reader, const arrow::ChunkedArray& column) {
  nb::list samples;
  for (const auto& chunk : column.chunks()) {
    for (int64_t row = 0; row < chunk->length(); ++row) {
      std::optional<Sample> sample = reader.read(*chunk, row);
      samples.append(sample ? nb::cast(KeptSample{std::move(*sample)}) : nb::none());
    }
  }
  return samples;
}

void bind_samples(nb::module_& module) {
  nb::class_<KeptSample>(module, "Sample")
      .def("times", &Sample::times)
      .def("paths", &Sample::paths)
      .def("tree", &KeptSample::tree_object, nb::arg().none())
      .def("field", field_values, nb::arg(), nb::arg().none(), nb::arg().none())
      .def("to_arrow", [](const KeptSample& self) { return to_pyarrow(*self.to_arrow()); });
  nb::class_<SampleReader>(module, "SampleReader").def(nb::init<>()).def("read", read_samples);
  module.def("survey_for_plaid", survey_events);
}

}  // namespace shardsmith::python
