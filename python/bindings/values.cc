// Arrow to Python, a column at a time. The types that datasets are mostly made of are converted
// here, several times as fast as by pyarrow, which does the rest.

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/chunked_array.h>

#include <string>
#include <vector>

#include "bindings.h"
#include "plain_values.h"
#include "shardsmith/detail/front_end.h"

namespace shardsmith::python {
namespace {

using arrow::Type;

nb::list convert(const FieldPtr& field, const ArrayPtr& array);

nb::list convert_member(const arrow::StructArray& array, int i) {
  return convert(array.type()->field(i), array.field(i));
}

// `make` returns a new reference to the value of a row that is not null.
template <typename Make>
nb::list each_row(const arrow::Array& array, Make make) {
  auto list = own<nb::list>(PyList_New(array.length()));
  const bool has_nulls = array.null_count() > 0;
  for (int64_t row = 0; row < array.length(); ++row) {
    PyObject* const value = has_nulls && array.IsNull(row) ? Py_NewRef(Py_None) : make(row);
    if (value == nullptr) throw nb::python_error();
    NB_LIST_SET_ITEM(list.ptr(), row, value);
  }
  return list;
}

template <typename Array>
nb::list lists(const arrow::Array& untyped) {
  const auto& array = static_cast<const Array&>(untyped);
  const nb::list elements = convert(array.type()->field(0), array.values());
  return each_row(array, [&](int64_t row) {
    return PyList_GetSlice(elements.ptr(), array.value_offset(row),
                           array.value_offset(row) + array.value_length(row));
  });
}

nb::list structs(const arrow::StructArray& array) {
  std::vector<std::pair<nb::str, nb::list>> fields;
  for (int i = 0; i < array.num_fields(); ++i) {
    const std::string& name = array.type()->field(i)->name();
    fields.emplace_back(nb::str(name.data(), name.size()), convert_member(array, i));
  }
  return each_row(array, [&](int64_t row) {
    nb::dict result;
    for (const auto& [name, values] : fields) result[name] = values[row];
    return result.release().ptr();
  });
}

// A dictionary may be far larger than the rows, so only their values are converted.
nb::list dictionaries(const arrow::DictionaryArray& array) {
  const FieldPtr field = arrow::field("", array.dictionary()->type());
  return each_row(array, [&](int64_t row) {
    const nb::object value =
        convert(field, array.dictionary()->Slice(array.GetValueIndex(row), 1))[0];
    return value.inc_ref().ptr();
  });
}

nb::list ragged_tensors(const arrow::StructArray& array) {
  const nb::object nest = nb::module_::import_("shardsmith._formats").attr("nest");
  const nb::list shapes = convert_member(array, 0);
  const nb::list elements = convert_member(array, 1);
  return each_row(array,
                  [&](int64_t row) { return nest(elements[row], shapes[row]).release().ptr(); });
}

nb::list by_pyarrow(const FieldPtr& field, const arrow::Array& array) {
  return nb::cast<nb::list>(to_pyarrow(field, array).attr("to_pylist")());
}

nb::list convert(const FieldPtr& field, const ArrayPtr& array) {
  if (is_python_extension(field)) return by_pyarrow(field, *array);
  if (has_plain_values(*array->type())) {
    const Run all{array->data().get(), 0, array->length()};
    return plain_values({&all, 1});
  }
  switch (array->type_id()) {
    case Type::LIST:
      return lists<arrow::ListArray>(*array);
    case Type::LARGE_LIST:
      return lists<arrow::LargeListArray>(*array);
    case Type::FIXED_SIZE_LIST:
      return lists<arrow::FixedSizeListArray>(*array);
    case Type::DICTIONARY:
      return dictionaries(static_cast<const arrow::DictionaryArray&>(*array));
    case Type::STRUCT: {
      const auto& fields = static_cast<const arrow::StructArray&>(*array);
      return is_ragged_tensor(*array->type()) ? ragged_tensors(fields) : structs(fields);
    }
    default:
      return by_pyarrow(field, *array);
  }
}

bool holds_large_bytes(const arrow::ChunkedArray& column) {
  if (column.type()->id() != arrow::Type::BINARY || column.null_count() > 0) return false;
  int64_t bytes = 0;
  for (const ArrayPtr& chunk : column.chunks())
    bytes += static_cast<const arrow::BinaryArray&>(*chunk).total_values_length();
  return bytes > std::max<int64_t>(1 << 20, column.length() << 14);
}

// The objects are made first, and filled in parallel without the GIL.
nb::list large_bytes(const arrow::ChunkedArray& column) {
  nb::list values;
  std::vector<std::pair<std::string_view, char*>> copies;
  for (const ArrayPtr& chunk : column.chunks()) {
    for (int64_t row = 0; row < chunk->length(); ++row) {
      const std::string_view bytes = static_cast<const arrow::BinaryArray&>(*chunk).GetView(row);
      const nb::object value = own(PyBytes_FromStringAndSize(nullptr, std::ssize(bytes)));
      copies.emplace_back(bytes, PyBytes_AsString(value.ptr()));
      values.append(value);
    }
  }
  without_gil([&] {
    run_in_parallel(copies.size(),
                    [&](size_t i) { std::ranges::copy(copies[i].first, copies[i].second); });
  });
  return values;
}

}  // namespace

nb::list to_python(const FieldPtr& field, const arrow::ChunkedArray& column) {
  if (holds_large_bytes(column) && !is_python_extension(field)) return large_bytes(column);
  if (column.num_chunks() == 1) return convert(field, column.chunk(0));
  nb::list values;
  for (const ArrayPtr& chunk : column.chunks()) values.extend(convert(field, chunk));
  return values;
}

}  // namespace shardsmith::python
