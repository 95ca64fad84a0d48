#pragma once

#include <arrow/array/array_base.h>
#include <arrow/type_traits.h>

#include <cstdint>
#include <functional>

#include "columns/batch.h"

namespace shardsmith {

/// A file's batches, in order and validated. Reading throws DataError for a damaged file.
struct BatchScan {
  /// Returns null at the end.
  std::function<BatchPtr()> next;
  /// About how many of the file's bytes have been read.
  std::function<int64_t()> file_position;
};

/// Checks offsets, and text within other types. Columns of text are left to be checked row by row.
/// Times and decimals that are out of range are data, and pass.
inline BatchPtr validated(BatchPtr batch, std::string_view subject) {
  check(batch->Validate(), subject);
  for (const auto& column : batch->columns()) {
    const arrow::Type::type type = column->type_id();
    if (arrow::is_string(type)) {
      const auto bytes =
          column->View(type == arrow::Type::STRING ? arrow::binary() : arrow::large_binary());
      check(unwrap(bytes, subject)->ValidateFull(), subject);
    } else if (!arrow::is_primitive(type) && !arrow::is_decimal(type)) {
      check(column->ValidateFull(), subject);
    }
  }
  return batch;
}

}  // namespace shardsmith
