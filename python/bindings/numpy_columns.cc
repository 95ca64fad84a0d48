// The commonest columns as NumPy arrays, without the cost of crossing to pyarrow, where they would
// also be read-only. shardsmith/_formats.py converts the rest, and says what the results are.

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/buffer.h>
#include <arrow/chunked_array.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <array>

#include "bindings.h"

namespace shardsmith::python {
namespace {

bool is_plain(const arrow::Field& field, const arrow::Array& array) {
  const bool is_marked =
      field.HasMetadata() && (field.metadata()->Contains("ARROW:extension:name") ||
                              field.metadata()->Contains("shardsmith:torch_dtype"));
  return !is_marked && array.length() > 0 && array.null_count() == 0;
}

std::string number_dtype(const arrow::DataType& type) {
  const char* const whole = arrow::is_unsigned_integer(type.id()) ? "u" : "i";
  return (arrow::is_floating(type.id()) ? "f" : whole) + std::to_string(type.byte_width());
}

template <typename Type>
std::string time_dtype(const char* kind, const arrow::DataType& type) {
  constexpr std::array kUnits = {"8[s]", "8[ms]", "8[us]", "8[ns]"};
  return std::string(kind) + kUnits.at(static_cast<const Type&>(type).unit());
}

nb::object plain_array(const arrow::Array& array, const std::string& dtype, const Shape& shape) {
  const int width = array.type()->byte_width();
  const std::shared_ptr<arrow::Buffer>& all = array.data()->buffers[1];
  const int64_t start = array.offset() * width;
  const int64_t bytes = array.length() * width;
  return array_view(dtype, shape,
                    all->is_mutable() ? arrow::SliceBuffer(all, start, bytes)
                                      : unwrapped(all->CopySlice(start, bytes)),
                    View::kWritable);
}

nb::object boolean_array(const arrow::BooleanArray& array, const Shape& shape) {
  const std::shared_ptr<arrow::Buffer> bytes = unwrapped(arrow::AllocateBuffer(array.length()));
  for (int64_t i = 0; i < array.length(); ++i) bytes->mutable_data()[i] = array.Value(i) ? 1 : 0;
  return array_view("b1", shape, bytes, View::kWritable);
}

nb::object dense_array(const arrow::Field& field, const arrow::Array& array, Shape shape);

// Lists of different lengths give a tuple of arrays, if `may_be_ragged`.
template <typename Lists>
nb::object list_array(const arrow::Array& array, Shape shape, bool may_be_ragged) {
  const auto& lists = static_cast<const Lists&>(array);
  const int64_t rows = lists.length();
  const int64_t first = lists.value_offset(0);
  const int64_t count = lists.value_offset(rows) - first;
  const arrow::Field& element = *lists.type()->field(0);
  const ArrayPtr elements = lists.values()->Slice(first, count);
  int64_t alike = 1;
  while (alike < rows && lists.value_length(alike) == lists.value_length(0)) ++alike;
  if (alike == rows) {
    shape.push_back(lists.value_length(0));
    return dense_array(element, *elements, std::move(shape));
  }
  nb::object flat = may_be_ragged ? dense_array(element, *elements, {count}) : nb::none();
  if (flat.is_none()) return flat;
  nb::object parts = own(PyTuple_New(rows));
  for (int64_t row = 0; row < rows; ++row) {
    nb::object part = own(PySequence_GetSlice(flat.ptr(), lists.value_offset(row) - first,
                                              lists.value_offset(row + 1) - first));
    NB_TUPLE_SET_ITEM(parts.ptr(), row, part.release().ptr());
  }
  return parts;
}

nb::object any_array(const arrow::Field& field, const arrow::Array& array, Shape shape,
                     bool may_be_ragged) {
  if (!is_plain(field, array)) return nb::none();
  switch (array.type_id()) {
    case arrow::Type::BOOL:
      return boolean_array(static_cast<const arrow::BooleanArray&>(array), shape);
    case arrow::Type::LIST:
      return list_array<arrow::ListArray>(array, std::move(shape), may_be_ragged);
    case arrow::Type::LARGE_LIST:
      return list_array<arrow::LargeListArray>(array, std::move(shape), may_be_ragged);
    case arrow::Type::FIXED_SIZE_LIST:
      return list_array<arrow::FixedSizeListArray>(array, std::move(shape), false);
    default:
      return arrow::is_integer(array.type_id()) || arrow::is_floating(array.type_id())
                 ? plain_array(array, number_dtype(*array.type()), shape)
                 : nb::none();
  }
}

nb::object dense_array(const arrow::Field& field, const arrow::Array& array, Shape shape) {
  return any_array(field, array, std::move(shape), false);
}

nb::object struct_members(const arrow::StructArray& array) {
  nb::dict members;
  for (int i = 0; const FieldPtr& field : array.type()->fields()) {
    const nb::object values = to_numpy(field, arrow::ChunkedArray(array.field(i++)));
    if (values.is_none()) return nb::none();
    members[nb::cast(field->name())] = values;
  }
  return members.empty() ? nb::none() : nb::object(members);
}

bool ends_in_numbers(const arrow::DataType& type) {
  const arrow::Type::type id = type.id();
  if (arrow::is_list(id)) return ends_in_numbers(*type.field(0)->type());
  return arrow::is_primitive(id);
}

}  // namespace

nb::object to_numpy(const FieldPtr& field, const arrow::ChunkedArray& column) {
  const arrow::DataType& type = *column.type();
  if (arrow::is_base_binary_like(type.id())) return to_python(field, column);
  ArrayPtr whole = column.num_chunks() == 1 ? column.chunk(0) : nullptr;
  // Joining fails where 32-bit offsets would overflow.
  if (!whole && ends_in_numbers(type)) whole = arrow::Concatenate(column.chunks()).ValueOr(nullptr);
  if (!whole || !is_plain(*field, *whole)) return nb::none();
  const Shape rows = {whole->length()};
  switch (type.id()) {
    case arrow::Type::TIMESTAMP:
      return plain_array(*whole, time_dtype<arrow::TimestampType>("M", type), rows);
    case arrow::Type::DURATION:
      return plain_array(*whole, time_dtype<arrow::DurationType>("m", type), rows);
    case arrow::Type::STRUCT:
      return is_ragged_tensor(type)
                 ? nb::none()
                 : struct_members(static_cast<const arrow::StructArray&>(*whole));
    default:
      return any_array(*field, *whole, rows, true);
  }
}

}  // namespace shardsmith::python
