// The kind whose rows stay as they are, on which the others build.

#include <algorithm>

#include "base/text.h"
#include "columns/builders.h"
#include "columns/file_column.h"
#include "pack/kinds/shared.h"

namespace shardsmith {

PackOptions Kind::defaults() const {
  return {.format = "arrow", .shard_rows = 100'000'000, .shard_size = 512'000'000};
}

void Kind::complete(PackOptions& options) const {
  if (options.tokenizer) throw UsageError("a tokenizer is for `pack text`");
}

void Kind::warn_of_unused(const PackOptions& given, std::span<const InputFile> /*inputs*/,
                          const SourceContext& context) const {
  const Settings& settings = context.settings;
  if (given.id_column.value_or("").empty()) return;
  if (!settings.split.empty()) {
    context.warnings->add("--id-column has no effect, since --split puts every row in one split");
  } else if (settings.validation + settings.test == 0) {
    context.warnings->add("--id-column has no effect without --validation or --test");
  }
}

// Format 1 has the options of images in the manifest of every kind, and one column as a string.
void Kind::record(const PackOption& option, const Json& value, const PackOptions& /*options*/,
                  Json& recorded) const {
  if (option.is_for(summary.name) || option.kinds == "images") recorded[option.name] = value;
  if (is_one_of(option.name, {"image_column", "text_column"}) && recorded.contains(option.name) &&
      value.size() < 2) {
    recorded[option.name] = value.empty() ? Json("") : value[0];
  }
}

void Kind::check_declared(const std::string& column, const std::vector<std::string>& names,
                          const Settings& /*settings*/) const {
  if (find_name(names, column) || find_name(names, "input_" + column)) return;
  fail<DataError>("--column-type: no input has a column '{}'.{} The columns are {}.",
                  printable(column), did_you_mean(column, names), quoted_list(names));
}

void Kind::check_staged(const arrow::Field& field) const {
  if (!holds_samples(field)) return;
  fail<DataError>("column '{}' holds simulation samples, whose arrays only `pack cgns` copies",
                  printable(field.name()));
}

DiscoveryOptions Kind::discovery(const PackOptions& options) const {
  const auto choose = [](const DataFolder& folder) {
    return first_of(folder, {is_table_extension, is_tar_extension,
                             [](std::string_view extension) { return extension == "json"; }});
  };
  return {.choose = choose,
          .wanted = "CSV, JSON Lines, Parquet, Arrow or tar file",
          .config = options.config,
          .reports_unread = true,
          .rows_name_files = !options.file_column.empty()};
}

std::unique_ptr<Source> Kind::open(const InputFile& input, const SourceContext& /*context*/) const {
  if (input.input.samples) throw UsageError("only pack_cgns takes samples");
  return nullptr;
}

std::vector<Digest> Kind::keys_at(const std::string& path, const SourceContext& context) const {
  const InputFile file{.name = io::name_of(path), .input = path, .location = path};
  if (!is_own_file(file, context.settings)) return {};
  std::vector<Digest> keys;
  scan_input(file, context, [&](const Rows& rows) {
    for (int64_t row = 0; row < std::ssize(rows.lines); ++row) {
      if (const auto key = identity_of_file(rows, row, file, context.settings).key)
        keys.push_back(*key);
    }
  });
  return keys;
}

std::unique_ptr<Recipe> Kind::recipe(const RecipeContext& context) const {
  return std::make_unique<Recipe>(context);
}

std::string text_in(const arrow::RecordBatch& batch, const std::string& column, int64_t row) {
  const int position = batch.schema()->GetFieldIndex(column);
  if (position < 0) return "";
  return std::string(part_at(*batch.column_data()[position], row, "path").value_or(""));
}

std::optional<std::string> own_id(const arrow::RecordBatch& batch, int64_t row) {
  for (const char* name : {"id", "key"}) {
    const auto found = find_name(batch.schema()->field_names(), name);
    const DataPtr ids = found ? batch.column_data()[*found] : nullptr;
    if (ids && is_valid(*ids, row) && ids->type->num_fields() == 0) return id_text(*ids, row);
  }
  return {};
}

std::vector<std::string> best_columns(const arrow::Schema& schema,
                                      std::initializer_list<bool (*)(const arrow::Field&)> tests) {
  std::vector<std::string> names;
  for (const auto passes : tests) {
    for (const FieldPtr& field : schema.fields()) {
      if (passes(*field)) names.push_back(field->name());
    }
    if (!names.empty()) break;
  }
  return names;
}

DataPtr one_text(std::string_view text) {
  BytesColumn column;
  column.append(text);
  return column.finish();
}

Columns columns_with_id(
    const arrow::RecordBatch& batch, int64_t row, std::string_view other_id,
    const std::function<std::optional<std::string>(int column, std::string name)>& rename) {
  const std::optional<size_t> id = find_name(batch.schema()->field_names(), "id");
  const bool has_id = id && is_valid(*batch.column_data()[*id], row);
  Columns columns;
  if (!has_id) columns.add("id", one_text(other_id));
  for (int i = 0; i < batch.num_columns(); ++i) {
    const bool is_id = id == static_cast<size_t>(i);
    if (is_id && !has_id) continue;
    if (const auto name = rename(i, is_id ? "id" : batch.column_name(i))) {
      columns.add(batch.schema()->field(i)->WithName(*name), batch.column_data()[i]->Slice(row, 1));
    }
  }
  return columns;
}

FileTest named_with(ExtensionTest test) {
  return [test](std::string_view file) { return test(format_extension(file)); };
}

bool is_tar_extension(std::string_view extension) { return is_one_of(extension, {"tar", "tgz"}); }

bool is_plain_path_name(std::string_view name) {
  return is_one_of(name_key(name), {"path", "filepath", "filename", "file"});
}

std::optional<FolderChoice> first_of(const DataFolder& folder,
                                     std::initializer_list<ExtensionTest> kinds) {
  const auto* const kind = std::ranges::find_if(kinds, [&](auto test) { return folder.has(test); });
  if (kind == kinds.end()) return {};
  return FolderChoice{[is_of_kind = named_with(*kind)](std::string_view file) {
    return is_of_kind(file) && !is_description(file) &&
           (!is_shard_extension(extension_of(file)) || is_shard_path(file));
  }};
}

FolderChoice row_files(const DataFolder& folder, ExtensionTest kind, const FileTest& is_list) {
  // metadata.csv beside metadata.jsonl may list other rows, or be the same list saved again.
  std::map<std::string, std::string> lists;
  for (const std::string& list : folder.file_lists()) {
    if (!is_list(list)) continue;
    const auto [first, is_first] = lists.emplace(io::parent_of(list), list);
    if (is_first) continue;
    fail<DataError>("both {} and {} list their folder's files. Name those to be read as inputs.",
                    printable(io::join(folder.path(), first->second), 1000),
                    printable(io::join(folder.path(), list), 1000));
  }
  return {lists.empty() ? nullptr : is_list, named_with(kind)};
}

}  // namespace shardsmith
