#include <arrow/array/array_nested.h>
#include <arrow/table.h>

#include <algorithm>

#include "base/text.h"
#include "columns/batch.h"
#include "columns/value_text.h"
#include "dataset/decoded_tokens.h"
#include "shardsmith/inspect.h"

namespace shardsmith {

std::string to_json_lines(const arrow::Table& rows) {
  std::string text;
  arrow::TableBatchReader batches(rows);
  while (const BatchPtr batch = unwrap(batches.Next())) {
    const DataPtr objects = unwrap(batch->ToStructArray())->data();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      append_value(text, *objects, row, Notation::kJson);
      text += '\n';
    }
  }
  return text;
}

std::string to_text(const arrow::Table& rows, int64_t first_row) {
  size_t width = 0;
  for (const std::string& name : rows.ColumnNames()) {
    width = std::max(width, printable(name).size());
  }
  std::string text;
  arrow::TableBatchReader batches(rows);
  while (const BatchPtr batch = unwrap(batches.Next())) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      text += fmt::format("row {}\n", first_row++);
      for (int i = 0; i < batch->num_columns(); ++i) {
        std::string value;
        const bool is_whole = is_decoded(*batch->schema()->field(i));
        append_value(value, *batch->column_data()[i], row,
                     is_whole ? Notation::kJson : Notation::kBrief);
        text += fmt::format("  {:<{}}  {}\n", printable(batch->column_name(i)), width,
                            printable(value, is_whole ? std::string::npos : 300));
      }
    }
  }
  return text;
}

}  // namespace shardsmith
