// The class of each row.

#include "pack/kinds/images/classes.h"

#include <arrow/type_traits.h>

#include "base/text.h"
#include "base/units.h"
#include "columns/builders.h"
#include "columns/features.h"
#include "columns/type_names.h"
#include "pack/column_names.h"
#include "pack/kinds/images/folder_tree.h"
#include "pack/kinds/images/images.h"
#include "pack/placed_rows.h"

namespace shardsmith {
namespace {

// Hugging Face has -1 for no class, and pandas writes 3.0 in a column that has gaps.
std::string class_named(std::string_view text) {
  text = trim(text);
  if (is_one_of(text, {"-1", "-1.0"})) return "";
  const std::string_view whole = text.substr(0, text.find('.'));
  return std::string(is_digits(whole) && text.substr(whole.size()) == ".0" ? whole : text);
}

std::string class_at_path(const std::map<std::string, std::string>& tree, std::string_view file) {
  std::string path;
  auto found = tree.find(path);
  for (const std::string& folder : folders_above(file)) {
    if (found == tree.end()) found = tree.find(path += folder + "/");
  }
  return found == tree.end() ? "" : found->second;
}

}  // namespace

bool is_class_column_name(std::string_view column) {
  return is_one_of(name_key(column), {"cls", "label", "class"});
}

std::optional<size_t> find_class_column(const std::vector<std::string>& names) {
  for (const char* name : {"cls", "label", "class"}) {
    if (const auto found = find_name(names, name)) return found;
  }
  return std::nullopt;
}

std::optional<ClassColumn> read_class_column(const Rows& rows, const InputFile& input) {
  const std::optional<size_t> position = find_class_column(rows.batch->schema()->field_names());
  if (!position) return std::nullopt;
  const std::string& name = rows.batch->schema()->fields()[*position]->name();
  const arrow::ArrayData& values = *rows.batch->column_data()[*position];
  const arrow::Type::type type = values.type->id();
  if (!arrow::is_string(type) && !arrow::is_integer(type) && type != arrow::Type::BOOL &&
      type != arrow::Type::NA) {
    fail<DataError>(
        "{}: --labels: the column '{}' is {}, not text or integers. --column-type can convert it.",
        input.name, printable(name), printable(type_name(*values.type)));
  }
  ClassColumn column{.declared = class_names_in(*rows.batch->schema())[name]};
  for (int64_t row = 0; row < values.length; ++row) {
    std::string text = is_valid(values, row) ? class_named(id_text(values, row)) : "";
    if (!text.empty() && !column.declared.empty()) {
      const size_t number = parse_number<size_t>(text).value_or(SIZE_MAX);
      if (number >= column.declared.size()) {
        fail<DataError>("{}:{}: its '{}' is {}, for which its ClassLabel has no name", input.name,
                        rows.lines[row], printable(name), text);
      }
      text = column.declared[number];
    }
    column.by_row.push_back(std::move(text));
  }
  return column;
}

std::vector<std::string> image_paths(const Rows& rows, const InputFile& input,
                                     const Settings& settings) {
  if (input.is_row) return std::move(paths_of_rows(*rows.batch, input, settings)[0]);
  const arrow::Schema& schema = *rows.batch->schema();
  std::vector<int> columns;
  if (const auto own = find_image_column(schema, settings.image_column, input.name)) {
    columns.push_back(*own);
  }
  // Rows that hold their images may say where those came from.
  for (int i = 0; i < schema.num_fields(); ++i) {
    if (is_usual_path_name(schema.field(i)->name())) columns.push_back(i);
  }
  std::vector<std::string> paths(rows.lines.size());
  for (const int column : columns) {
    for (int64_t row = 0; row < std::ssize(paths); ++row) {
      const auto named = paths_in(*rows.batch->column_data()[column], row);
      if (paths[row].empty() && !named.empty()) paths[row] = named[0];
    }
  }
  return paths;
}

std::string Classes::to_json() const {
  return SortedJson{{"names", names}, {"trees", trees}, {"inputs", inputs}}.dump(
      -1, ' ', false, SortedJson::error_handler_t::replace);
}

Classes Classes::from_json(std::string_view text) {
  Classes classes;
  try {
    const auto json = parse_json<SortedJson>(text);
    json.at("names").get_to(classes.names);
    json.at("trees").get_to(classes.trees);
    json.at("inputs").get_to(classes.inputs);
  } catch (const SortedJson::exception& error) {
    fail<DataError>("the plan's classes are damaged, so plan the pack again: {}", error.what());
  }
  for (int64_t i = 0; i < std::ssize(classes.names); ++i)
    classes.numbers.emplace(classes.names[i], i);
  return classes;
}

DataPtr Classes::labels_of(const Rows& rows, const InputFile& input,
                           const Settings& settings) const {
  const auto surveyed = inputs.find(input.name);
  std::vector<std::string> found(rows.lines.size());
  if (auto column = read_class_column(rows, input)) {
    found = std::move(column->by_row);
  } else if (surveyed == inputs.end() || surveyed->second >= 0) {
    found = image_paths(rows, input, settings);
    for (std::string& path : found) {
      if (surveyed != inputs.end()) {
        path = class_at_path(trees.at(surveyed->second), path);
      } else {
        const std::vector<std::string> folders = folders_above(path);
        path = folders.empty() ? "" : folders.back();
      }
    }
  }
  ValueColumn<int64_t> labels;
  for (size_t row = 0; row < found.size(); ++row) {
    const auto number = numbers.find(found[row]);
    if (!found[row].empty() && number == numbers.end()) {
      fail<DataError>("{}:{}: the class '{}' is new. {}", input.name, rows.lines[row],
                      printable(found[row]),
                      input.is_one_pass()
                          ? "--labels finds classes before it packs, which takes a file or folder."
                          : "The input has changed since the pack began.");
    }
    found[row].empty() ? labels.append_null() : labels.append(number->second);
  }
  return labels.finish(arrow::int64());
}

}  // namespace shardsmith
