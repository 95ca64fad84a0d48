#include "dataset/arrays/tensor_columns.h"

#include <arrow/extension/fixed_shape_tensor.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/numpy/numbers.h"

namespace shardsmith {
namespace {

constexpr const char* kWindowKey = "shardsmith.window";
constexpr const char* kDimsKey = "shardsmith.dims";

struct ItemType {
  Dtype dtype;
  TypePtr type;
};

const std::vector<ItemType>& item_types() {
  static const auto& table = *new auto([] {
    std::vector<ItemType> all = {{{'b', 1}, arrow::boolean()},
                                 {{'f', 2}, arrow::float16()},
                                 {{'f', 4}, arrow::float32()},
                                 {{'f', 8}, arrow::float64()}};
    for (const TypePtr& type : arrow::IntTypes()) {
      all.push_back({{arrow::is_signed_integer(type->id()) ? 'i' : 'u', type->byte_width()}, type});
    }
    constexpr std::array kUnits = {"[s]", "[ms]", "[us]", "[ns]"};
    for (const arrow::TimeUnit::type unit : arrow::TimeUnit::values()) {
      all.push_back({{'M', 8, false, kUnits.at(unit)}, arrow::timestamp(unit)});
      all.push_back({{'m', 8, false, kUnits.at(unit)}, arrow::duration(unit)});
    }
    return all;
  }());
  return table;
}

TypePtr item_type(const Dtype& dtype) {
  if (dtype.kind == 'S' && dtype.bytes <= INT32_MAX)
    return arrow::fixed_size_binary(static_cast<int32_t>(dtype.bytes));
  for (const auto& [own, type] : item_types()) {
    if (own.kind == dtype.kind && own.bytes == dtype.bytes && own.unit == dtype.unit) return type;
  }
  return nullptr;
}

const arrow::DataType& storage_type(const arrow::DataType& type) {
  const auto* const extension = dynamic_cast<const arrow::ExtensionType*>(&type);
  return *(extension == nullptr ? &type : storage_of(extension->storage_type()).get());
}

bool has_nulls(const Run& run) {
  for (int64_t i = 0; run.array->MayHaveNulls() && i < run.length; ++i) {
    if (!is_valid(*run.array, run.start + i)) return true;
  }
  return false;
}

DataPtr as_storage(const arrow::ArrayData& array) {
  DataPtr plain = array.Copy();
  plain->type = storage_of(array.type);
  return plain;
}

// The elements of lists that follow each other. There is at least one list.
Run elements_of(const Run& lists) {
  const Run first = elements_at(*lists.array, lists.start);
  const Run last = elements_at(*lists.array, lists.start + lists.length - 1);
  if (last.start < first.start) fail_offsets();
  return {first.array, first.start, last.start + last.length - first.start};
}

Run part_of_tensors(const Run& tensors, int part) {
  return {tensors.array->child_data[part].get(), tensors.array->offset + tensors.start,
          tensors.length};
}

Shape stated_shape(const arrow::ArrayData& column, int64_t row) {
  if (is_ragged_tensor(*column.type)) {
    const Run sides = elements_of(part_of_tensors({&column, row, 1}, 0));
    Shape shape(sides.length);
    for (int64_t i = 0; i < sides.length; ++i) shape[i] = integer_at(*sides.array, sides.start + i);
    return shape;
  }
  const auto* const type =
      dynamic_cast<const arrow::extension::FixedShapeTensorType*>(column.type.get());
  if (type == nullptr) return {};
  if (!std::ranges::is_sorted(type->permutation()))
    throw DataError("a tensor's axes are permuted, which is not supported");
  return type->shape();
}

}  // namespace

FieldPtr window_field(const std::string& name, const Dtype& dtype, const Shape& shape,
                      const Dims& dims) {
  TypePtr type = item_type(dtype);
  if (!type) {
    fail<UsageError>(
        "'{}' is of {}, which a column cannot hold. It takes real numbers, bools, bytes, and times "
        "in s, ms, us or ns.",
        printable(name), printable(dtype.text()));
  }
  for (auto side = shape.rbegin(); side != shape.rend(); ++side) {
    if (*side > INT32_MAX)
      fail<UsageError>("a window of '{}' has more than {} items on an axis", printable(name),
                       INT32_MAX);
    type = arrow::fixed_size_list(type, static_cast<int32_t>(*side));
  }
  const auto metadata = arrow::key_value_metadata({kWindowKey}, {"true"});
  if (!dims.empty()) metadata->Append(kDimsKey, dump(Json(dims)));
  return arrow::field(name, std::move(type), metadata);
}

bool holds_windows(const arrow::Field& field) {
  return field.HasMetadata() && field.metadata()->Contains(kWindowKey) && item_dtype(*field.type());
}

Dims dims_of(const arrow::Field& field) {
  if (!field.HasMetadata() || !field.metadata()->Contains(kDimsKey)) return {};
  try {
    return parse_json(*field.metadata()->Get(kDimsKey));
  } catch (const Json::exception&) {
    fail<DataError>("the names of the axes of '{}' are damaged", printable(field.name()));
  }
}

DataPtr tensor_column(const TypePtr& type, int64_t rows, BufferPtr items) {
  if (type->id() == arrow::Type::FIXED_SIZE_LIST) {
    const DataPtr inner =
        tensor_column(type->field(0)->type(), rows * list_size(*type), std::move(items));
    return arrow::ArrayData::Make(type, rows, {nullptr}, {inner}, 0);
  }
  if (type->id() != arrow::Type::BOOL)
    return arrow::ArrayData::Make(type, rows, {nullptr, items}, 0);
  const BufferPtr bits = allocate_bits(rows);
  const uint8_t* const from = items->data();
  uint8_t* const to = bits->mutable_data();
  for (int64_t i = 0; i < rows; ++i)
    to[i / 8] |= static_cast<uint8_t>(int{from[i] != 0} << (i % 8));
  return arrow::ArrayData::Make(type, rows, {nullptr, bits}, 0);
}

std::optional<Dtype> item_dtype(const arrow::DataType& type) {
  const arrow::DataType& own = storage_type(type);
  if (is_ragged_tensor(own)) return item_dtype(*own.field(1)->type());
  if (is_list(own)) return item_dtype(*own.field(0)->type());
  if (own.id() == arrow::Type::FIXED_SIZE_BINARY) return Dtype{'S', own.byte_width()};
  for (const ItemType& item : item_types()) {
    if (item.type->id() == own.id() && item.type->Equals(own)) return item.dtype;
  }
  return std::nullopt;
}

bool holds_numbers(const arrow::DataType& type) {
  const std::optional<Dtype> dtype = item_dtype(type);
  return dtype && is_real_number(*dtype);
}

void for_each_run_of_items(const Run& rows, const std::function<void(const Run&)>& visit) {
  const arrow::DataType& type = *rows.array->type;
  const arrow::DataType& own = storage_type(type);
  if (rows.length == 0) return;
  if (own.num_fields() == 0) return visit(rows);
  if (&own != &type)
    return for_each_run_of_items({as_storage(*rows.array).get(), rows.start, rows.length}, visit);
  if (rows.length > 1 && (arrow::is_list_view(type.id()) || has_nulls(rows))) {
    for (int64_t i = 0; i < rows.length; ++i)
      for_each_run_of_items({rows.array, rows.start + i, 1}, visit);
  } else if (is_valid(*rows.array, rows.start)) {
    for_each_run_of_items(is_list(type) ? elements_of(rows) : part_of_tensors(rows, 1), visit);
  }
}

std::optional<DenseRow> dense_row(const arrow::ArrayData& column, int64_t row) {
  if (storage_type(*column.type).num_fields() > 0 && !is_valid(column, row)) return std::nullopt;
  DenseRow dense{{&column, row, 1}};
  Run& run = dense.items;
  if (is_ragged_tensor(*column.type)) run = part_of_tensors(run, 1);
  while (is_list(storage_type(*run.array->type))) {
    const DataPtr plain =
        run.array->type->id() == arrow::Type::EXTENSION ? as_storage(*run.array) : nullptr;
    const arrow::ArrayData& lists = plain ? *plain : *run.array;
    const bool is_fixed = lists.type->id() == arrow::Type::FIXED_SIZE_LIST;
    if (run.length == 0) {
      dense.shape.push_back(is_fixed ? list_size(*lists.type) : 0);
      run = {lists.child_data[0].get(), 0, 0};
      continue;
    }
    const Run first = elements_at(lists, run.start);
    bool is_even = !has_nulls(run);
    for (int64_t i = 1; !is_fixed && i < run.length; ++i) {
      const Run next = elements_at(lists, run.start + i);
      is_even &= next.length == first.length && next.start == first.start + (i * first.length);
    }
    if (!is_even) throw DataError("its lists differ in length, or one is null");
    dense.shape.push_back(first.length);
    run = elements_of({&lists, run.start, run.length});
  }
  if (Shape stated = stated_shape(column, row); !stated.empty()) dense.shape = std::move(stated);
  if (volume(dense.shape) != run.length)
    throw DataError("a tensor's shape does not match its data");
  return dense;
}

Items items_of(const Run& items) {
  const arrow::ArrayData& array = *items.array;
  const int64_t first = array.offset + items.start;
  Items result{item_dtype(*array.type).value_or(Dtype())};
  if (result.dtype.kind == 'b' || items.length == 0) {
    result.bytes = allocate<uint8_t>(items.length);
    for (int64_t i = 0; i < items.length; ++i)
      result.bytes->mutable_data()[i] =
          arrow::bit_util::GetBit(array.buffers[1]->data(), first + i) ? 1 : 0;
  } else {
    const int64_t width = result.dtype.bytes;
    result.bytes = arrow::SliceBuffer(array.buffers[1], first * width, items.length * width);
  }
  if (!has_nulls(items)) return result;
  if (!is_real_number(result.dtype)) throw DataError("a value is null");
  const Items wide{{'f', 8}, allocate<double>(items.length)};
  cast_items(std::string_view(*result.bytes), result.dtype, wide.dtype,
             wide.bytes->mutable_data_as<char>());
  for (int64_t i = 0; i < items.length; ++i) {
    if (!is_valid(array, items.start + i)) wide.bytes->mutable_data_as<double>()[i] = std::nan("");
  }
  return wide;
}

}  // namespace shardsmith
