// Which of an input's columns have images.

#include <arrow/type_traits.h>

#include "columns/cells.h"
#include "columns/file_column.h"
#include "pack/asked_columns.h"
#include "pack/column_names.h"
#include "pack/kinds/images/images.h"

namespace shardsmith {
namespace {

[[noreturn]] void fail_without_images(const arrow::Schema& schema, const std::string& asked,
                                      const std::string& input, bool is_drop_in) {
  const std::string wanted =
      asked.empty() ? "img_path, image_path, file_name or path" : printable(asked);
  fail<DataError>("{} has no column {}.{} Its columns are {}.{}", input, wanted,
                  did_you_mean(asked, schema.field_names()), quoted_list(schema.field_names()),
                  is_drop_in ? "" : " Name the one with the images with --image-column.");
}

// So that a reject from an archive says which member it was.
void name_embedded_images(const arrow::RecordBatch& batch, FileCells& cells) {
  for (const char* name : {"file_name", "key"}) {
    const int column = batch.schema()->GetFieldIndex(name);
    if (column < 0 || !arrow::is_string(batch.column_data()[column]->type->id())) continue;
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      std::string& written = cells.of(row)[0].written;
      if (written.empty()) written = bytes_at(*batch.column_data()[column], row);
    }
  }
}

std::optional<ImageColumn> first_image_column(const arrow::RecordBatch& batch,
                                              const InputFile& input, const Settings& settings,
                                              bool starts_input) {
  const arrow::Schema& schema = *batch.schema();
  const bool is_drop_in = settings.kind->is_drop_in();
  std::string asked = settings.image_column.empty() ? "" : settings.options.image_columns[0];
  if (is_drop_in && schema.GetFieldIndex("img_path") >= 0) asked = "img_path";
  const std::optional<int> position = find_image_column(schema, asked, input.name);
  const bool is_optional = without_mark(asked) != asked && !find_name(schema.field_names(), asked);
  if (!position && starts_input && !is_optional) {
    fail_without_images(schema, asked, input.name, is_drop_in);
  }
  const DataPtr values = position
                             ? batch.column_data()[*position]
                             : arrow::ArrayData::Make(arrow::null(), batch.num_rows(), {nullptr});
  if (is_optional && values->type->id() == arrow::Type::NA) return std::nullopt;
  ImageColumn column{position.value_or(-1), asked, !is_list(*values->type), !is_optional,
                     FileCells(values, input, settings)};
  if (column.is_main) name_embedded_images(batch, column.cells);
  return column;
}

}  // namespace

std::string ImageColumn::name() const { return is_main ? "image" : stored_name(asked); }

std::string ImageColumn::name_of(std::string_view fact) const {
  return is_main ? std::string(fact) : fmt::format("{}_{}", name(), fact);
}

std::optional<int> find_image_column(const arrow::Schema& schema, const std::string& asked,
                                     const std::string& input) {
  if (!asked.empty()) {
    const std::optional<int> position = find_asked_column(schema, asked);
    if (position && !holds_bytes(*schema.field(*position)->type())) {
      check_file_type(*schema.field(*position), input);
    }
    return position;
  }
  const std::initializer_list<bool (*)(const arrow::Field&)> kinds = {
      [](const arrow::Field& field) {
        return holds_bytes(*field.type()) &&
               (is_other_path_name(field.name()) || is_image_name(field.name()));
      },
      [](const arrow::Field& field) {
        return arrow::is_string(field.type()->id()) && is_usual_path_name(field.name());
      },
      [](const arrow::Field& field) {
        return arrow::is_string(field.type()->id()) && is_other_path_name(field.name());
      },
      [](const arrow::Field& field) {
        return field.type()->id() == arrow::Type::NA &&
               (is_usual_path_name(field.name()) || is_other_path_name(field.name()));
      }};
  const std::vector<std::string> names = best_columns(schema, kinds);
  if (names.empty()) return std::nullopt;
  if (names.size() == 1) return schema.GetAllFieldIndices(names[0])[0];
  fail<DataError>("{}: the images could be in any of the columns {}. Name one with --image-column.",
                  input, quoted_list(names));
}

// A column of nothing but nulls does not show whether other rows have lists. It is left out, and
// those rows give its results their types.
std::vector<ImageColumn> find_image_columns(const arrow::RecordBatch& batch, const InputFile& input,
                                            const Settings& settings, bool starts_input) {
  std::vector<ImageColumn> columns;
  if (auto first = first_image_column(batch, input, settings, starts_input)) {
    columns.push_back(std::move(*first));
  }
  const arrow::Schema& schema = *batch.schema();
  const std::vector<std::string>& asked = settings.options.image_columns;
  for (size_t i = 1; i < asked.size(); ++i) {
    const std::optional<int> position =
        expect_asked_column(schema, asked[i], "--image-column", input.name, starts_input);
    if (!position || schema.field(*position)->type()->id() == arrow::Type::NA) continue;
    check_file_type(*schema.field(*position), input.name);
    columns.push_back({*position, asked[i], false, false,
                       FileCells(batch.column_data()[*position], input, settings)});
  }
  return columns;
}

}  // namespace shardsmith
