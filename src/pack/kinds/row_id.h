#pragma once

#include <arrow/record_batch.h>

#include <optional>
#include <string>

#include "columns/batch.h"
#include "columns/cells.h"
#include "pack/splits.h"

namespace shardsmith {

/// The text of a row's `id` or else its `key`, if it has one.
inline std::optional<std::string> own_id(const arrow::RecordBatch& batch, int64_t row) {
  for (const char* name : {"id", "key"}) {
    const auto found = find_name(batch.schema()->field_names(), name);
    const DataPtr ids = found ? batch.column_data()[*found] : nullptr;
    if (ids && is_valid(*ids, row) && ids->type->num_fields() == 0) return id_text(*ids, row);
  }
  return {};
}

}  // namespace shardsmith
