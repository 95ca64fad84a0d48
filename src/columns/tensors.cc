#include "columns/tensors.h"

#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include "columns/builders.h"
#include "columns/gather.h"

namespace shardsmith {
namespace {

constexpr std::string_view kMark = "shardsmith:tensor";

// Every dimension but the first.
std::vector<int64_t> inner_shape(const arrow::DataType& type) {
  std::vector<int64_t> shape;
  for (const arrow::DataType* inner = type.field(0)->type().get();
       inner->id() == arrow::Type::FIXED_SIZE_LIST; inner = inner->field(0)->type().get()) {
    shape.push_back(list_size(*inner));
  }
  return shape;
}

}  // namespace

TypePtr ragged_tensor(const FieldPtr& element) {
  const auto mark = arrow::key_value_metadata({std::string(kMark)}, {"row-major"});
  return arrow::struct_({arrow::field("shape", arrow::list(arrow::int64())),
                         arrow::field("data", arrow::list(element), true, mark)});
}

bool is_ragged_tensor(const arrow::DataType& type) {
  if (type.id() != arrow::Type::STRUCT || type.num_fields() != 2) return false;
  const arrow::Field& data = *type.field(1);
  return data.HasMetadata() && data.metadata()->Contains(kMark) && is_list(*data.type());
}

FieldPtr tensor_element(const arrow::DataType& type) {
  if (is_ragged_tensor(type)) return type.field(1)->type()->field(0);
  if (!is_list(type)) return nullptr;
  FieldPtr element = type.field(0);
  while (element->type()->id() == arrow::Type::FIXED_SIZE_LIST) element = element->type()->field(0);
  const arrow::Type::type id = element->type()->id();
  return arrow::is_primitive(id) ? element : nullptr;
}

bool need_ragged_tensor(const arrow::DataType& first, const arrow::DataType& second) {
  if (!tensor_element(first) || !tensor_element(second)) return false;
  return is_ragged_tensor(first) || is_ragged_tensor(second) ||
         inner_shape(first) != inner_shape(second);
}

DataPtr to_ragged_tensor(const arrow::ArrayData& tensors) {
  const FieldPtr element = tensor_element(*tensors.type);
  const TypePtr type = ragged_tensor(element);
  const std::vector<int64_t> inner = inner_shape(*tensors.type);
  ValueColumn<int64_t> dimensions;
  ListColumn shapes;
  ListColumn data;
  Validity validity;
  std::vector<Run> elements;
  for (int64_t row = 0; row < tensors.length; ++row) {
    const bool valid = is_valid(tensors, row);
    Run run = valid ? elements_at(tensors, row) : Run{};
    if (valid) {
      dimensions.append(run.length);
      for (const int64_t size : inner) {
        for (int64_t i = 0; run.array->MayHaveNulls() && i < run.length; ++i) {
          if (!is_valid(*run.array, run.start + i)) fail<DataError>("a tensor has a null part");
        }
        dimensions.append(size);
        run = {run.array->child_data[0].get(), (run.array->offset + run.start) * size,
               run.length * size};
      }
    }
    validity.append(valid);
    shapes.append(valid ? 1 + std::ssize(inner) : 0);
    data.append(run.length);
    append_run(elements, run);
  }
  return validity.finish(type, {},
                         {shapes.finish(type->field(0)->type(), dimensions.finish(arrow::int64())),
                          data.finish(type->field(1)->type(), gather(element->type(), elements))});
}

}  // namespace shardsmith
