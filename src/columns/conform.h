#pragma once

#include <string>
#include <utility>

#include "columns/batch.h"

namespace shardsmith {

/// A column holds a value that its new type cannot.
class LossyColumn : public DataError {
 public:
  LossyColumn(std::string name, const char* cause) : DataError(cause), column(std::move(name)) {}
  std::string column;
};

/// The same values in another type, such as one from widen() or unpacked(), sharing what memory it
/// can. Text is parsed. Throws DataError if a value would change, though floats may be rounded to a
/// narrower float.
DataPtr conform(const DataPtr& array, const TypePtr& type);

/// The values as an array of the dictionary type, whose dictionary holds just them. Throws
/// DoesNotFit if the type's indices are too narrow.
DataPtr encode_dictionary(const DataPtr& values, const TypePtr& dictionary_type);

/// For each wanted field, the position of the present field of that name, or -1.
std::vector<int> match_fields(const arrow::FieldVector& present, const arrow::FieldVector& wanted);

/// So many rows that have only nulls.
BatchPtr null_rows(const SchemaPtr& schema, int64_t rows);

/// Columns are matched by name, and missing ones become null. Throws LossyColumn.
BatchPtr conform(const BatchPtr& batch, const SchemaPtr& schema);

}  // namespace shardsmith
