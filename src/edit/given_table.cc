#include "edit/given_table.h"

#include <arrow/table.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "columns/builders.h"
#include "columns/conform.h"
#include "columns/type_names.h"
#include "dataset/discovery/file_names.h"
#include "dataset/views/views.h"
#include "edit/rewrite.h"
#include "io/reader.h"
#include "pack/kind.h"

namespace shardsmith {
namespace {

Dataset in_known_types(const Rows& rows, const arrow::Schema& known, const std::string& name) {
  const BatchPtr& batch = rows.batch;
  arrow::FieldVector fields = batch->schema()->fields();
  for (FieldPtr& field : fields) {
    if (const FieldPtr own = known.GetFieldByName(field->name()))
      field = field->WithType(own->type());
  }
  try {
    return from_arrow(
        unwrap(arrow::Table::FromRecordBatches({conform(batch, arrow::schema(fields))})));
  } catch (const LossyColumn& error) {
    const TypePtr type = known.GetFieldByName(error.column)->type();
    const int column = batch->schema()->GetAllFieldIndices(error.column).at(0);
    const auto misfits = find_misfits(batch->column_data()[column], type);
    fail<DataError>("{}:{}: the dataset's '{}' is {}: {}", name,
                    rows.lines.at(misfits.empty() ? 0 : misfits[0].first), printable(error.column),
                    type_name(*type), error.what());
  }
}

std::string read_standard_input() {
  io::Reader input(io::InputFile::standard_input(), "standard input");
  while (input.extend()) heartbeat();
  return std::string(input.buffered());
}

bool starts_as_table(std::string_view text, const std::string& column) {
  const std::string first = ascii_lower(trim(text.substr(0, text.find('\n'))));
  return first.starts_with("{\"") || (first.find(ascii_lower(column)) != std::string::npos &&
                                      first.find_first_of(",;\t|") != std::string::npos);
}

Dataset read_key_lines(const Draft& draft, const std::string& path, const EditOptions& options) {
  const std::string& column = options.on[0];
  std::string text = io::transcoded(path == "-" ? read_standard_input() : io::read_file(path), path,
                                    options.encoding.value_or(""));
  if (!is_utf8(text))
    fail<DataError>("{} is not UTF-8. Name its --encoding.", printable(path, 1000));
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  if (path == "-" && starts_as_table(text, column)) {
    throw UsageError(
        "standard input starts as a table, where a key on each line is expected. Give its "
        "--delimiter, or save it as a file.");
  }
  BytesColumn keys;
  Rows rows;
  for (size_t start = 0, end = 0, line = 1; start < text.size(); start = end + 1, ++line) {
    end = std::min(text.find('\n', start), text.size());
    const std::string_view key = trim(std::string_view(text).substr(start, end - start));
    if (key.empty() || (rows.lines.empty() && ascii_lower(key) == ascii_lower(column))) continue;
    keys.append(key);
    rows.lines.push_back(static_cast<int64_t>(line));
  }
  Columns columns;
  columns.add(column, keys.finish());
  rows.batch = columns.finish(std::ssize(rows.lines));
  return in_known_types(rows, *draft.schema, printable(path, 1000));
}

Dataset read_rows_of_file(Edit& edit, const std::string& path, const EditOptions& options) {
  const Draft& draft = edit.draft();
  const Kind& kind = kind_named("table");
  PackOptions reading{
      .split = "train", .encoding = options.encoding, .delimiter = options.delimiter};
  SourceContext context{.settings = make_settings(kind, reading, kind.defaults()),
                        .output = draft.folder.file(""),
                        .scratch = draft.folder.private_folder(),
                        .warnings = &edit.warnings()};
  context.spellings.add(draft.schema->field_names());
  // An id such as 007 stays what it is.
  for (const FieldPtr& field : draft.schema->fields()) {
    if (arrow::is_base_binary_like(field->type()->id()))
      context.csv_types[field->name()].add(CsvType::kText);
  }
  const std::vector<InputFile> inputs =
      expand_inputs({path}, context.settings, context.output, edit.warnings());
  for (const InputFile& input : inputs) survey_csv_types(input, context);
  std::vector<Dataset> parts;
  for (const InputFile& input : inputs) {
    const std::unique_ptr<Source> source = open_source(input, context);
    Hasher unused;
    for (Chunk chunk; (chunk = source->read(1 << 14, unused)).records > 0; heartbeat()) {
      const Rows rows = chunk.decode();
      for (const Reject& reject : rows.rejects)
        fail<DataError>("{}:{}: {}", input.name, reject.line, reject.reason);
      if (!rows.lines.empty()) parts.push_back(in_known_types(rows, *draft.schema, input.name));
    }
  }
  if (parts.empty()) fail<DataError>("{} has no rows", printable(path, 1000));
  return concat(parts);
}

Dataset table_columns(const Dataset& table, const std::vector<std::string>& names) {
  try {
    return table.select_columns(names);
  } catch (const UsageError& error) {
    fail<UsageError>("in the table, {}", error.what());
  }
}

std::string key_at(const Dataset& keys, int64_t row) {
  return printable(trim(to_json_lines(*keys.take({&row, 1}))));
}

}  // namespace

void refuse_text_options(const EditOptions& options) {
  if (options.delimiter) throw UsageError("delimiter= or --delimiter is for a table in a CSV file");
  if (options.encoding) throw UsageError("encoding= or --encoding is for a table in a text file");
}

Dataset read_given_table(Edit& edit, const EditTable& table, const EditOptions& options) {
  const std::string* const path = std::get_if<std::string>(&table);
  if (path == nullptr || is_shard_extension(extension_of(*path)) ||
      DatasetFolder(*path).holds_dataset()) {
    refuse_text_options(options);
    return path == nullptr ? std::get<Dataset>(table) : open(*path);
  }
  // With a delimiter it is a table, whatever its name.
  if ((*path == "-" || extension_of(*path) == "txt") && options.on.size() == 1 &&
      edit.action() == "delete" && !options.delimiter) {
    Dataset keys = read_key_lines(edit.draft(), *path, options);
    if (keys.size() == 0) edit.warnings().add(printable(*path, 1000) + " has no keys");
    return keys;
  }
  return read_rows_of_file(edit, *path, options);
}

Dataset value_columns(const Dataset& table, const EditOptions& options) {
  table_columns(table, options.on);
  std::vector<std::string> names = options.columns.value_or(table.column_names());
  std::erase_if(names,
                [&](const std::string& name) { return std::ranges::count(options.on, name) > 0; });
  if (names.empty()) {
    throw UsageError(options.columns ? "columns= or --columns names no column beside the key"
                                     : "the table has no column beside its key");
  }
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1)
      fail<UsageError>("{} several columns called '{}'",
                       options.columns ? "columns= or --columns names" : "the table has",
                       printable(name));
  }
  return table_columns(table, names);
}

std::vector<int64_t> match_rows(Edit& edit, const Dataset& table,
                                const std::vector<std::string>& on, Repeats repeats) {
  const Dataset own = edit.draft().rows().select_columns(on);
  const Dataset keys = table_columns(table, on);
  const std::vector<int64_t> distinct = keys.unique(on).source_rows();
  if (repeats == Repeats::kRefused && std::ssize(distinct) < keys.size()) {
    int64_t row = 0;
    while (row < std::ssize(distinct) && distinct[row] == row) ++row;
    fail<DataError>("the table has the key {} more than once", key_at(keys, row));
  }
  std::vector<int64_t> partners = find_partners(own, keys, {on, "null", "first"});
  std::vector<bool> is_found(keys.size());
  for (const int64_t partner : partners) {
    if (partner >= 0) is_found[partner] = true;
  }
  const auto is_missing = [&](int64_t row) { return !is_found[row]; };
  if (const int64_t count = std::ranges::count_if(distinct, is_missing); count > 0) {
    edit.warnings().add(fmt::format("{} of the table {} in no row of the dataset, such as {}",
                                    format_count(count, "key"), count == 1 ? "is" : "are",
                                    key_at(keys, *std::ranges::find_if(distinct, is_missing))));
  }
  return partners;
}

std::vector<int64_t> matched_rows(std::span<const int64_t> partners) {
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < std::ssize(partners); ++row) {
    if (partners[row] >= 0) rows.push_back(row);
  }
  return rows;
}

BatchPtr with_partners(const BatchPtr& batch, std::span<const int64_t> partners,
                       const Dataset& values) {
  const std::vector<int64_t> own = matched_rows(partners.first(batch->num_rows()));
  std::vector<int64_t> theirs(own.size());
  std::ranges::transform(own, theirs.begin(), [&](int64_t row) { return partners[row]; });
  return own.empty() ? batch : with_values(batch, own, *values.take(theirs));
}

}  // namespace shardsmith
