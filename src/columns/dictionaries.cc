#include "columns/dictionaries.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/datum.h>

#include "columns/builders.h"
#include "columns/gather.h"

namespace shardsmith {
namespace {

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
      arrow::Datum(wide), static_cast<const arrow::DictionaryType&>(*dictionary_type).index_type());
  if (!narrow.ok()) throw DoesNotFit();
  DataPtr result = narrow->array()->Copy();
  result->type = dictionary_type;
  result->dictionary = encoded->dictionary;
  return result;
}

bool equal_values(const DataPtr& first, const DataPtr& second) {
  return first == second || arrow::MakeArray(first)->Equals(arrow::MakeArray(second));
}

}  // namespace shardsmith
