#include "pack/rows.h"

#include <arrow/type_traits.h>

#include <utility>

#include "base/text.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "columns/conform.h"
#include "columns/type_names.h"
#include "columns/value_text.h"

namespace shardsmith {
namespace {

void bisect(const DataPtr& column, const TypePtr& type, int64_t start, int64_t length,
            std::vector<std::pair<int64_t, std::string>>& misfits) {
  try {
    conform(column->Slice(start, length), type);
  } catch (const DataError& error) {
    if (length == 1) misfits.emplace_back(start, error.what());
    if (length <= 1) return;
    bisect(column, type, start, length / 2, misfits);
    bisect(column, type, start + (length / 2), length - (length / 2), misfits);
  }
}

DataPtr as_json(const arrow::ArrayData& column) {
  BytesColumn texts;
  for (int64_t row = 0; row < column.length; ++row) {
    std::string text;
    append_value(text, column, row, Notation::kJson);
    is_valid(column, row) ? texts.append(text) : texts.append_null();
  }
  return texts.finish();
}

}  // namespace

void Rows::reject(std::vector<std::pair<int64_t, Reject>> bad_rows) {
  if (bad_rows.empty()) return;
  std::vector<int64_t> kept;
  auto bad = bad_rows.begin();
  for (int64_t row = 0; row < std::ssize(lines); ++row) {
    if (bad != bad_rows.end() && bad->first == row) {
      bad->second.line = lines[row];
      rejects.push_back(std::move((bad++)->second));
    } else {
      lines[kept.size()] = lines[row];
      kept.push_back(row);
    }
  }
  lines.resize(kept.size());
  batch = take_rows(*batch, kept);
}

std::vector<std::pair<int64_t, std::string>> find_misfits(const DataPtr& column,
                                                          const TypePtr& type) {
  std::vector<std::pair<int64_t, std::string>> misfits;
  bisect(column, type, 0, column->length, misfits);
  return misfits;
}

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

std::string id_text(const arrow::ArrayData& ids, int64_t row) {
  const arrow::Type::type type = storage_of(ids.type)->id();
  const bool is_bytes = arrow::is_base_binary_like(type) || type == arrow::Type::FIXED_SIZE_BINARY;
  return is_bytes ? std::string(bytes_at(ids, row)) : scalar_text(ids, row);
}

}  // namespace shardsmith
