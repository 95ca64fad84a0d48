#include "pack/column_types.h"

#include <arrow/type_traits.h>

#include "base/text.h"
#include "columns/builders.h"
#include "columns/conform.h"
#include "columns/type_names.h"
#include "columns/value_text.h"

namespace shardsmith {
namespace {

DataPtr as_json(const arrow::ArrayData& column) {
  BytesColumn texts;
  for (int64_t row = 0; row < column.length; ++row) {
    std::string text;
    append_value(text, column, row, Notation::kJson);
    if (is_valid(column, row)) {
      texts.append(text);
    } else {
      texts.append_null();
    }
  }
  return texts.finish();
}

}  // namespace

void apply_column_types(Rows& rows, const Settings& settings, const std::string& input) {
  if (settings.options.column_type.empty() || !rows.batch) return;
  for (int i = 0; i < rows.batch->num_columns(); ++i) {
    const FieldPtr field = rows.batch->schema()->field(i);
    const TypePtr type = settings.declared_type(field->name());
    if (!type) continue;
    const bool becomes_json =
        arrow::is_string(type->id()) && arrow::is_nested(storage_of(field->type())->id());
    if (!becomes_json) {
      try {
        conform(rows.batch->column_data()[i]->Slice(0, 0), type);
      } catch (const DataError& error) {
        fail<DataError>("{}: --column-type for '{}': {}", input, printable(field->name()),
                        error.what());
      }
      std::vector<std::pair<int64_t, Reject>> bad_rows;
      for (const auto& [row, cause] : find_misfits(rows.batch->column_data()[i], type)) {
        bad_rows.emplace_back(
            row, Reject{.kind = "wrong type",
                        .reason = fmt::format("'{}' is not {}: {}", field->name(), type_name(*type),
                                              printable(cause))});
      }
      rows.reject(std::move(bad_rows));
    }
    std::vector<DataPtr> columns = rows.batch->column_data();
    columns[i] = conform(becomes_json ? as_json(*columns[i]) : columns[i], type);
    const SchemaPtr schema =
        unwrap(rows.batch->schema()->SetField(i, arrow::field(field->name(), type)));
    rows.batch = arrow::RecordBatch::Make(schema, rows.batch->num_rows(), std::move(columns));
  }
}

}  // namespace shardsmith
