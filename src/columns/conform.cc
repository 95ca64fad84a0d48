#include "columns/conform.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/datum.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "columns/builders.h"
#include "columns/gather.h"
#include "columns/tensors.h"
#include "columns/type_names.h"

namespace shardsmith {
namespace {

using arrow::ArrayData;
using arrow::Type;

DataPtr nulls(const TypePtr& type, int64_t length) {
  const Run run{nullptr, 0, length};
  return gather(type, {&run, 1});
}

// Absent fields of one type share an array, or narrow rows among thousands of fields would be vast.
class AbsentFields {
 public:
  explicit AbsentFields(int64_t length) : length_(length) {}

  DataPtr of(const TypePtr& type) {
    const auto is_alike = [&](const DataPtr& array) { return array->type->Equals(*type, true); };
    const auto found = std::ranges::find_if(made_, is_alike);
    if (found != made_.end()) return *found;
    constexpr size_t kMostTypes = 32;
    return made_.size() < kMostTypes ? made_.emplace_back(nulls(type, length_))
                                     : nulls(type, length_);
  }

 private:
  int64_t length_;
  std::vector<DataPtr> made_;
};

DataPtr relabelled(const DataPtr& array, const TypePtr& type) {
  DataPtr copy = array->Copy();
  copy->type = type;
  return copy;
}

DataPtr rows_of(const DataPtr& array, const std::vector<Run>& runs) {
  if (runs.size() == 1 && runs[0].array != nullptr) {
    return array->Slice(runs[0].start, runs[0].length);
  }
  return gather(array->type, runs);
}

DataPtr conform_struct(const ArrayData& array, const TypePtr& type) {
  std::vector<DataPtr> children;
  AbsentFields absent(array.length);
  for (const int position : match_fields(array.type->fields(), type->fields())) {
    const TypePtr& child = type->field(static_cast<int>(children.size()))->type();
    children.push_back(
        position < 0
            ? absent.of(child)
            : conform(array.child_data[position]->Slice(array.offset, array.length), child));
  }
  Validity validity;
  for (int64_t row = 0; row < array.length; ++row) validity.append(is_valid(array, row));
  return validity.finish(type, {}, std::move(children));
}

DataPtr conform_list(const ArrayData& array, const TypePtr& type) {
  const bool fixed = type->id() == Type::FIXED_SIZE_LIST;
  ListColumn lists;
  std::vector<Run> elements;
  for (int64_t row = 0; row < array.length; ++row) {
    if (!is_valid(array, row)) {
      lists.append_null();
      if (fixed) append_run(elements, {nullptr, 0, list_size(*type)});
      continue;
    }
    const Run run = elements_at(array, row);
    if (fixed && run.length != list_size(*type)) {
      fail<DataError>("a list has {} elements, not {}", run.length, list_size(*type));
    }
    lists.append(run.length);
    append_run(elements, run);
  }
  return lists.finish(type,
                      conform(rows_of(array.child_data[0], elements), type->field(0)->type()));
}

DataPtr decoded(const ArrayData& array) {
  const DataPtr& values = array.dictionary ? array.dictionary : array.child_data[1];
  std::vector<Run> runs;
  for (int64_t row = 0; row < array.length; ++row) append_run(runs, follow(array, row));
  return rows_of(values, runs);
}

// Arrow's cast does not check these: 7 as a bool, noon as a date, and 1e300 as a float32.
bool was_changed(const DataPtr& before, const DataPtr& after) {
  const auto as = [](const DataPtr& values, const TypePtr& type) {
    return unwrap(arrow::compute::Cast(values, type)).make_array();
  };
  const Type::type from = before->type->id();
  const Type::type to = after->type->id();
  if ((to == Type::BOOL && arrow::is_numeric(from)) ||
      (arrow::is_date(to) && from == Type::TIMESTAMP)) {
    return !as(after, before->type)->Equals(arrow::MakeArray(before));
  }
  if (to != Type::FLOAT && to != Type::HALF_FLOAT) return false;
  const DataPtr exact = as(before, arrow::float64())->data();
  const DataPtr rounded = as(after, arrow::float64())->data();
  for (int64_t row = 0; row < exact->length; ++row) {
    if (is_valid(*exact, row) && std::isinf(rounded->GetValues<double>(1)[row]) &&
        !std::isinf(exact->GetValues<double>(1)[row])) {
      return true;
    }
  }
  return false;
}

// Arrow finds no repeats among nested values, and a dictionary may have them.
DataPtr encode_one_by_one(const DataPtr& values) {
  ValueColumn<int32_t> indices;
  for (int32_t row = 0; row < values->length; ++row) {
    is_valid(*values, row) ? indices.append(row) : indices.append_null();
  }
  DataPtr encoded = indices.finish(arrow::int32());
  encoded->dictionary = values;
  return encoded;
}

}  // namespace

DataPtr encode_dictionary(const DataPtr& values, const TypePtr& dictionary_type) {
  const auto found = arrow::compute::DictionaryEncode(arrow::Datum(values));
  const bool worked =
      found.ok() && !is_indirect(*values->type) && values->type->id() != arrow::Type::NA;
  const DataPtr encoded = worked ? found->array() : encode_one_by_one(values);
  const DataPtr wide = encoded->Copy();
  wide->type = arrow::int32();
  wide->dictionary = nullptr;
  const auto narrow = arrow::compute::Cast(
      arrow::Datum(wide),
      static_cast<const arrow::DictionaryType&>(*storage_of(dictionary_type)).index_type());
  if (!narrow.ok()) throw DoesNotFit();
  DataPtr result = narrow->array()->Copy();
  result->type = dictionary_type;
  result->dictionary = encoded->dictionary;
  return result;
}

std::vector<int> match_fields(const arrow::FieldVector& present, const arrow::FieldVector& wanted) {
  std::unordered_map<std::string_view, std::vector<int>> unmatched;
  for (int i = static_cast<int>(present.size()); i-- > 0;) {
    unmatched[present[i]->name()].push_back(i);
  }
  std::vector<int> positions;
  for (const FieldPtr& field : wanted) {
    std::vector<int>& places = unmatched[field->name()];
    positions.push_back(places.empty() ? -1 : places.back());
    if (!places.empty()) places.pop_back();
  }
  return positions;
}

DataPtr conform(const DataPtr& array, const TypePtr& type) {
  const arrow::DataType& from = *array->type;
  if (from.Equals(*type, true)) return array;
  if (from.id() == Type::NA) return nulls(type, array->length);
  if (from.id() == Type::EXTENSION) {
    return conform(relabelled(array, storage_of(array->type)), type);
  }
  if (type->id() == Type::EXTENSION) return relabelled(conform(array, storage_of(type)), type);
  if (from.id() == Type::DICTIONARY || from.id() == Type::RUN_END_ENCODED) {
    return conform(decoded(*array), type);
  }
  if (type->id() == Type::DICTIONARY) {
    return encode_dictionary(
        conform(array, static_cast<const arrow::DictionaryType&>(*type).value_type()), type);
  }
  if (is_ragged_tensor(*type) && is_list(from) && tensor_element(from)) {
    return conform(to_ragged_tensor(*array), type);
  }
  if (from.id() == Type::STRUCT && type->id() == Type::STRUCT) return conform_struct(*array, type);
  if (is_list(from) && is_list(*type)) return conform_list(*array, type);
  if (from.Equals(*type)) return relabelled(array, type);

  const auto cast = arrow::compute::Cast(arrow::Datum(array), type);
  if (cast.status().IsNotImplemented()) {
    fail<DataError>("{} cannot become {}", type_name(from), type_name(*type));
  }
  DataPtr result = unwrap(cast).array();
  if (was_changed(array, result)) fail<DataError>("a value would change as {}", type_name(*type));
  return result;
}

BatchPtr null_rows(const SchemaPtr& schema, int64_t rows) {
  return conform(arrow::RecordBatch::Make(arrow::schema({}), rows, std::vector<DataPtr>()), schema);
}

BatchPtr conform(const BatchPtr& batch, const SchemaPtr& schema) {
  if (batch->schema() == schema) return batch;
  std::vector<DataPtr> columns;
  AbsentFields absent(batch->num_rows());
  for (const int position : match_fields(batch->schema()->fields(), schema->fields())) {
    const arrow::Field& field = *schema->field(static_cast<int>(columns.size()));
    try {
      columns.push_back(position < 0 ? absent.of(field.type())
                                     : conform(batch->column_data()[position], field.type()));
    } catch (const DataError& error) {
      throw LossyColumn(field.name(), error.what());
    }
  }
  return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
}

}  // namespace shardsmith
