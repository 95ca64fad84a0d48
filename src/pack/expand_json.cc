#include "pack/expand_json.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "columns/conform.h"
#include "columns/features.h"
#include "columns/gather.h"
#include "columns/type_names.h"
#include "columns/value_text.h"
#include "formats/json/json_columns.h"
#include "pack/asked_columns.h"

namespace shardsmith {
namespace {

// A file of JSON Lines has had its objects parsed already.
Columns members_of_structs(const arrow::ArrayData& structs) {
  Columns members;
  for (int i = 0; i < structs.type->num_fields(); ++i) {
    std::vector<Run> runs;
    for (int64_t row = 0; row < structs.length; ++row) {
      const arrow::ArrayData* const values =
          is_valid(structs, row) ? structs.child_data[i].get() : nullptr;
      append_run(runs, {values, structs.offset + row, 1});
    }
    const FieldPtr& field = structs.type->field(i);
    members.add(field->WithNullable(true), gather(field->type(), runs));
  }
  return members;
}

Columns members_of_texts(const arrow::ArrayData& texts, const std::string& column, Rows& rows,
                         const InputFile& input, const Settings& settings) {
  // A declared column is parsed from its text, which loses nothing on the way.
  JsonColumns members([&](std::string_view name) {
    const TypePtr declared = settings.declared_type(name);
    return declared && !is_list(*declared);
  });
  JsonTokenizer tokenizer;
  std::vector<std::pair<int64_t, Reject>> bad_rows;
  for (int64_t row = 0; row < texts.length; ++row) {
    const std::string_view text = is_valid(texts, row) ? trim(bytes_at(texts, row)) : "";
    try {
      members.append(tokenizer.tokenize(text.empty() || text == "null" ? "{}" : text));
    } catch (const BadJson& error) {
      bad_rows.emplace_back(row, Reject{.kind = "malformed",
                                        .reason = fmt::format("its '{}': {}", column, error.what()),
                                        .text = std::string(text)});
    } catch (const JsonConflict& conflict) {
      fail<DataError>("{}:{}: the key '{}' of '{}': {}. {}", input.name, rows.lines[row],
                      printable(conflict.column), printable(column), conflict.what(),
                      column_type_advice(conflict.column));
    }
  }
  rows.reject(std::move(bad_rows));
  const BatchPtr batch = members.finish();
  return {batch->schema()->fields(), batch->column_data()};
}

std::string json_at(const arrow::ArrayData& column, int64_t row) {
  std::string text;
  append_value(text, column, row, Notation::kJson);
  return text;
}

// A key with the name of a column fills that column's nulls. Returns its values that differ from
// the column's, or null if none does.
DataPtr merge_member(FieldPtr& field, DataPtr& own, const DataPtr& member) {
  const bool fills = own->type->id() == arrow::Type::NA || own->type->Equals(*member->type);
  std::vector<Run> merged;
  std::vector<Run> others;
  bool has_others = false;
  for (int64_t row = 0; row < own->length; ++row) {
    const bool is_taken = fills && !is_valid(*own, row);
    const bool differs =
        !is_taken && is_valid(*member, row) && json_at(*own, row) != json_at(*member, row);
    append_run(merged, {is_taken ? member.get() : own.get(), row, 1});
    append_run(others, {differs ? member.get() : nullptr, row, 1});
    has_others |= differs;
  }
  if (fills) {
    own = gather(member->type, merged);
    field = field->WithType(member->type);
  }
  return has_others ? gather(member->type, others) : nullptr;
}

void expand_column(Rows& rows, int position, const InputFile& input, const Settings& settings) {
  const SchemaPtr schema = rows.batch->schema();
  const std::string& name = schema->field(position)->name();
  const DataPtr source =
      conform(rows.batch->column_data()[position], storage_of(schema->field(position)->type()));
  const arrow::Type::type type = source->type->id();
  if (type != arrow::Type::STRUCT && type != arrow::Type::NA && !arrow::is_base_binary_like(type)) {
    fail<DataError>("{}: --expand-json: the column '{}' is {}, not JSON objects", input.name,
                    printable(name), printable(type_name(*source->type)));
  }
  const Columns members = type == arrow::Type::STRUCT
                              ? members_of_structs(*source)
                              : members_of_texts(*source, name, rows, input, settings);

  const BatchPtr rest = unwrap(rows.batch->RemoveColumn(position));
  Columns columns{rest->schema()->fields(), rest->column_data()};
  const auto is_used = [&](const std::string& other) {
    return std::ranges::count(columns.fields, other, &arrow::Field::name) > 0 ||
           std::ranges::count(members.fields, other, &arrow::Field::name) > 0;
  };
  for (size_t i = 0; i < members.fields.size(); ++i) {
    std::string key = members.fields[i]->name();
    const int own = rest->schema()->GetFieldIndex(key);
    if (own < 0) {
      columns.add(members.fields[i], members.data[i]);
    } else if (const DataPtr others =
                   merge_member(columns.fields[own], columns.data[own], members.data[i])) {
      while (is_used(key)) key.insert(0, name + "_");
      columns.add(key, others);
    }
  }
  const BatchPtr expanded = columns.finish(rest->num_rows());
  rows.batch =
      expanded->ReplaceSchemaMetadata(with_metadata_of(expanded->schema(), *schema)->metadata());
}

}  // namespace

void check_expanded_columns(const Settings& settings) {
  const std::span<const std::string> all = settings.options.expand_json;
  for (size_t i = 0; i < all.size(); ++i) {
    const std::string name = without_mark(all[i]);
    if (is_asked_for(name, all.first(i)))
      fail<UsageError>("--expand-json names '{}' twice", printable(name));
    if (is_asked_for(name, settings.options.file_column)) {
      fail<UsageError>("--expand-json replaces '{}' by its keys, so --file-column cannot name it",
                       printable(name));
    }
    // Declared as text, it is read as JSON whatever its objects hold.
    const TypePtr declared = settings.declared_type(name);
    if (declared && !arrow::is_string(declared->id())) {
      fail<UsageError>(
          "--expand-json replaces '{}' by its keys, so give --column-type for those instead",
          printable(name));
    }
  }
}

void expand_json(Rows& rows, const InputFile& input, const Settings& settings, bool starts_input) {
  for (const std::string& asked : settings.options.expand_json) {
    if (rows.lines.empty()) return;
    const std::optional<int> position = expect_asked_column(
        *rows.batch->schema(), asked, "--expand-json", input.name, starts_input);
    if (position) expand_column(rows, *position, input, settings);
  }
}

}  // namespace shardsmith
