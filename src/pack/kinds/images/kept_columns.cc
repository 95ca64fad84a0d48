// The names of the columns that a pack of images adds, and of those that it keeps.

#include <algorithm>

#include "base/text.h"
#include "columns/file_column.h"
#include "pack/asked_columns.h"
#include "pack/kinds/images/classes.h"
#include "pack/kinds/images/images.h"

namespace shardsmith {
namespace {

std::set<std::string> outputs_beside_main(const std::string& asked, const PackOptions& options) {
  const std::string name = stored_name(asked);
  std::set<std::string> names = {name, name + "_md5", name + "_width", name + "_height"};
  if (options.max_side) names.insert({name + "_original_width", name + "_original_height"});
  return names;
}

std::set<std::string> outputs_of_main(const PackOptions& options) {
  std::set<std::string> names = {"md5", "width", "height", "format", "orientation", "image"};
  if (options.max_side) names.merge(std::set<std::string>{"original_width", "original_height"});
  if (options.labels) names.insert("label");
  return names;
}

// What an earlier pack, or csv2arrow, added for this column is made again. The hash and size of a
// shrunk image's original cannot be, so those stay.
std::set<std::string> remade_columns(const std::vector<std::string>& names,
                                     const ImageColumn& column) {
  if (column.position < 0 || names[column.position] != column.name() ||
      !holds_bytes(column.cells.element_type())) {
    return {};
  }
  int end = column.position;
  const auto come_before = [&](std::initializer_list<std::string_view> facts) {
    const auto is_named = [&](std::string_view fact, const std::string& name) {
      return column.name_of(fact) == name;
    };
    const auto count = static_cast<int>(facts.size());
    if (end < count ||
        !std::equal(facts.begin(), facts.end(), names.begin() + end - count, is_named)) {
      return false;
    }
    end -= count;
    return true;
  };
  std::set<std::string> remade = {column.name(), column.name_of("width"), column.name_of("height")};
  if (column.is_main) {
    come_before({"format", "orientation"});
    remade.merge(std::set<std::string>{"format", "orientation"});
  }
  if (come_before({"md5", "original_width", "original_height", "width", "height"})) return remade;
  remade.insert(column.name_of("md5"));
  return come_before({"md5", "width", "height"}) ? remade : std::set<std::string>();
}

// Of Hugging Face's struct, the path is left to keep. Null for plain bytes.
DataPtr paths_beside_bytes(const ImageColumn& image) {
  const arrow::DataType& type = image.cells.element_type();
  if (type.id() != arrow::Type::STRUCT) return nullptr;
  const int path = static_cast<const arrow::StructType&>(type).GetFieldIndex("path");
  if (path < 0) return nullptr;
  const arrow::ArrayData& column = image.cells.column();
  return image.is_main ? column.child_data[path]->Slice(column.offset, column.length)
                       : image.cells.paths();
}

}  // namespace

void check_image_columns(const PackOptions& options) {
  std::set<std::string> taken = outputs_of_main(options);
  std::set<std::string> seen;
  for (const std::string& asked : options.image_columns) {
    const bool is_first = seen.empty();
    if (asked.empty() || !seen.insert(name_key(without_mark(asked))).second) {
      fail<UsageError>("--image-column: '{}' is empty, or is named twice", printable(asked));
    }
    if (is_first) continue;
    for (const std::string& name : outputs_beside_main(asked, options)) {
      if (taken.insert(name).second) continue;
      fail<UsageError>(
          "--image-column: '{}' would give a second column '{}'. The column that is named first "
          "becomes 'image'.",
          printable(asked), printable(name));
    }
  }
}

std::set<std::string> image_outputs(const PackOptions& options) {
  std::set<std::string> names = outputs_of_main(options);
  for (size_t i = 1; i < options.image_columns.size(); ++i) {
    names.merge(outputs_beside_main(options.image_columns[i], options));
  }
  return names;
}

Columns columns_beside_images(const arrow::RecordBatch& batch, std::span<const ImageColumn> images,
                              const Settings& settings) {
  const std::vector<std::string> names = batch.schema()->field_names();
  std::set<std::string> added = image_outputs(settings.options);
  std::set<std::string> dropped;
  for (const ImageColumn& image : images) {
    if (!image.is_main) added.merge(outputs_beside_main(image.asked, settings.options));
    dropped.merge(remade_columns(names, image));
  }
  // Its values become the names of the new `label`.
  if (const auto source = settings.options.labels ? find_class_column(names) : std::nullopt;
      source && name_key(names[*source]) == "label") {
    dropped.insert(names[*source]);
  }
  const auto is_added = [&](std::string_view name) { return added.contains(std::string(name)); };

  Columns columns;
  for (int i = 0; i < batch.num_columns(); ++i) {
    if (dropped.contains(names[i])) continue;
    FieldPtr field = batch.schema()->field(i);
    DataPtr column = batch.column_data()[i];
    const auto image = std::ranges::find(images, i, &ImageColumn::position);
    if (image == images.end()) {
      // It has nothing but nulls here.
      if (is_asked_for(names[i], settings.options.image_columns) &&
          column->type->id() == arrow::Type::NA) {
        continue;
      }
    } else if (holds_bytes(image->cells.element_type())) {
      column = paths_beside_bytes(*image);
      if (!column) continue;
      field = arrow::field((image->is_main ? names[i] : image->name()) + "_path", column->type);
    } else if (!image->is_main) {
      field = field->WithName(path_column_name(image->asked));
    }
    std::string name = kept_name(field->name(), names, is_added);
    while (name != names[i] && std::ranges::count(names, name) > 0) name.insert(0, "input_");
    columns.add(field->WithName(name), std::move(column));
  }
  return columns;
}

}  // namespace shardsmith
