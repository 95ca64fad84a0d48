#include <arrow/table.h>

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "columns/batch.h"
#include "columns/value_text.h"
#include "shardsmith/inspect.h"

namespace shardsmith {
namespace {

template <typename Visit>
void for_each_row(const arrow::Table& table, Visit visit) {
  arrow::TableBatchReader batches(table);
  while (const BatchPtr batch = unwrap(batches.Next())) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) visit(*batch, row);
  }
}

}  // namespace

std::string to_json_lines(const arrow::Table& rows) {
  std::string text;
  for_each_row(rows, [&](const arrow::RecordBatch& batch, int64_t row) {
    text += '{';
    for (int i = 0; i < batch.num_columns(); ++i) {
      append_json_string(text += i > 0 ? ", " : "", batch.column_name(i));
      append_value(text += ": ", *batch.column_data()[i], row, Notation::kJson);
    }
    text += "}\n";
  });
  return text;
}

std::string to_text(const arrow::Table& rows, int64_t first_row) {
  size_t width = 0;
  for (const std::string& name : rows.ColumnNames()) {
    width = std::max(width, printable(name).size());
  }
  std::string text;
  for_each_row(rows, [&](const arrow::RecordBatch& batch, int64_t row) {
    text += fmt::format("row {}\n", first_row++);
    for (int i = 0; i < batch.num_columns(); ++i) {
      std::string value;
      append_value(value, *batch.column_data()[i], row, Notation::kBrief);
      text += fmt::format("  {:<{}}  {}\n", printable(batch.column_name(i)), width,
                          printable(value, 300));
    }
  });
  return text;
}

}  // namespace shardsmith
