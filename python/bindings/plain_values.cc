#include "plain_values.h"

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/ubsan.h>

#include "bindings.h"

namespace shardsmith::python {
namespace {

// A maker is a function from a row that is not null to a new reference, or to null for an error.

const uint8_t* buffer_of(const arrow::ArrayData& array, int number) {
  return array.buffers[number] ? array.buffers[number]->data() : nullptr;
}

// Gives the numbers of an array's first buffer by row. They need not be aligned.
template <typename Number>
auto numbers_in(const arrow::ArrayData& array) {
  return [bytes = buffer_of(array, 1), first = array.offset](int64_t row) {
    return arrow::util::SafeLoadAs<Number>(bytes + ((first + row) * sizeof(Number)));
  };
}

template <typename Number, auto kMake>
auto number_maker(const arrow::ArrayData& array) {
  return [numbers = numbers_in<Number>(array)](int64_t row) { return kMake(numbers(row)); };
}

PyObject* make_text(const char* bytes, Py_ssize_t length) {
  PyObject* const text = PyUnicode_DecodeUTF8(bytes, length, nullptr);
  if (text == nullptr && PyErr_ExceptionMatches(PyExc_UnicodeDecodeError) != 0) {
    PyErr_Clear();
    throw DataError("a text is not UTF-8, so a shard is damaged; `shardsmith verify` names it");
  }
  return text;
}

template <typename Offset, auto kMake>
auto bytes_maker(const arrow::ArrayData& array) {
  const auto* const bytes = reinterpret_cast<const char*>(buffer_of(array, 2));
  return [offsets = numbers_in<Offset>(array), bytes](int64_t row) {
    const int64_t length = offsets(row + 1) - offsets(row);
    return kMake(length > 0 ? bytes + offsets(row) : "", length);
  };
}

PyObject* make_list(const arrow::ArrayData& lists, int64_t begin, int64_t end) {
  const Run elements{lists.child_data[0].get(), begin, end - begin};
  return plain_values({&elements, 1}).release().ptr();
}

template <typename Offset>
auto list_maker(const arrow::ArrayData& array) {
  return [offsets = numbers_in<Offset>(array), &array](int64_t row) {
    return make_list(array, offsets(row), offsets(row + 1));
  };
}

template <typename Use>
void with_maker(const arrow::ArrayData& array, const Use& use) {
  switch (array.type->id()) {
    case arrow::Type::BOOL:
      return use([bits = buffer_of(array, 1), first = array.offset](int64_t row) {
        return PyBool_FromLong(arrow::bit_util::GetBit(bits, first + row) ? 1 : 0);
      });
    case arrow::Type::INT8:
      return use(number_maker<int8_t, PyLong_FromLong>(array));
    case arrow::Type::UINT8:
      return use(number_maker<uint8_t, PyLong_FromLong>(array));
    case arrow::Type::INT16:
      return use(number_maker<int16_t, PyLong_FromLong>(array));
    case arrow::Type::UINT16:
      return use(number_maker<uint16_t, PyLong_FromLong>(array));
    case arrow::Type::INT32:
      return use(number_maker<int32_t, PyLong_FromLong>(array));
    case arrow::Type::UINT32:
      return use(number_maker<uint32_t, PyLong_FromLong>(array));
    case arrow::Type::INT64:
      return use(number_maker<int64_t, PyLong_FromLong>(array));
    case arrow::Type::UINT64:
      return use(number_maker<uint64_t, PyLong_FromUnsignedLong>(array));
    case arrow::Type::FLOAT:
      return use(number_maker<float, PyFloat_FromDouble>(array));
    case arrow::Type::DOUBLE:
      return use(number_maker<double, PyFloat_FromDouble>(array));
    case arrow::Type::STRING:
      return use(bytes_maker<int32_t, make_text>(array));
    case arrow::Type::LARGE_STRING:
      return use(bytes_maker<int64_t, make_text>(array));
    case arrow::Type::BINARY:
      return use(bytes_maker<int32_t, PyBytes_FromStringAndSize>(array));
    case arrow::Type::LARGE_BINARY:
      return use(bytes_maker<int64_t, PyBytes_FromStringAndSize>(array));
    case arrow::Type::LIST:
      return use(list_maker<int32_t>(array));
    case arrow::Type::LARGE_LIST:
      return use(list_maker<int64_t>(array));
    case arrow::Type::FIXED_SIZE_LIST:
      return use([&array](int64_t row) {
        const int64_t size = static_cast<const arrow::FixedSizeListType&>(*array.type).list_size();
        return make_list(array, (array.offset + row) * size, (array.offset + row + 1) * size);
      });
    default:
      throw nb::type_error("the values are not plain");
  }
}

// Calls take(position in the run, new reference) for each row.
template <typename Take>
void for_each_value(const Run& run, const Take& take) {
  const uint8_t* const valid = buffer_of(*run.array, 0);
  const int64_t first = run.array->offset + run.start;
  with_maker(*run.array, [valid, first, run, take](const auto make) {
    for (int64_t i = 0; i < run.length; ++i) {
      const bool is_null = valid != nullptr && !arrow::bit_util::GetBit(valid, first + i);
      PyObject* const value = is_null ? Py_NewRef(Py_None) : make(run.start + i);
      if (value == nullptr) throw nb::python_error();
      take(i, value);
    }
  });
}

}  // namespace

bool has_plain_values(const arrow::Field& field) {
  return !names_extension(field) && has_plain_values(*field.type());
}

bool has_plain_values(const arrow::DataType& type) {
  const arrow::Type::type id = type.id();
  if (arrow::is_list(id)) return has_plain_values(*type.field(0));
  return arrow::is_integer(id) || arrow::is_base_binary_like(id) || id == arrow::Type::BOOL ||
         id == arrow::Type::FLOAT || id == arrow::Type::DOUBLE;
}

nb::object plain_value(const arrow::ArrayData& array, int64_t row) {
  nb::object result;
  for_each_value({&array, row, 1}, [&](int64_t, PyObject* value) { result = nb::steal(value); });
  return result;
}

nb::list plain_values(std::span<const Run> runs) {
  int64_t length = 0;
  for (const Run& run : runs) length += run.length;
  auto list = own<nb::list>(PyList_New(length));
  for (int64_t done = 0; const Run& run : runs) {
    for_each_value(run, [to = list.ptr(), done](int64_t i, PyObject* value) {
      NB_LIST_SET_ITEM(to, done + i, value);
    });
    done += run.length;
  }
  return list;
}

}  // namespace shardsmith::python
