#include "pack/recipes/image_finder.h"

#include <arrow/type_traits.h>

#include <algorithm>

#include "base/heartbeat.h"
#include "columns/cells.h"
#include "io/folder.h"
#include "pack/column_names.h"

namespace shardsmith {
namespace {

// Hugging Face's Image feature has 32-bit offsets, and so has our column.
constexpr int64_t kLargestImage = INT32_MAX;

constexpr Unreadable kUnnamed{"no image", "the row names no image"};
constexpr Unreadable kMissing{"missing", "the file does not exist"};
constexpr Unreadable kUrl{"missing", "it is a URL; download it first"};
constexpr Unreadable kNotAFile{"not an image", "it is not a file"};
constexpr Unreadable kTooLarge{"too large", "the file is larger than the limit of 2 GiB"};

bool holds_paths(const arrow::DataType& type) {
  return arrow::is_string(type.id()) || type.id() == arrow::Type::NA;
}

int field_index(const arrow::DataType& type, const std::string& name) {
  return static_cast<const arrow::StructType&>(type).GetFieldIndex(name);
}

// The bytes in a column of text or binary, or in the named field of a column of structs.
std::optional<std::string_view> part_at(const arrow::ArrayData& column, int64_t row,
                                        const std::string& field) {
  if (!is_valid(column, row)) return std::nullopt;
  if (column.type->id() != arrow::Type::STRUCT) {
    const bool wanted = field == "path" ? holds_paths(*column.type) : holds_images(*column.type);
    return wanted ? std::optional(bytes_at(column, row)) : std::nullopt;
  }
  const int index = field_index(*column.type, field);
  return index < 0 ? std::nullopt : part_at(*column.child_data[index], column.offset + row, field);
}

void look_for(ImageRef& image, const std::vector<std::string>& folders) {
  std::vector<std::string> spellings = {image.written};
  std::string tidy(trim(image.written));
  std::ranges::replace(tidy, '\\', '/');
  if (tidy != image.written) spellings.push_back(tidy);
  for (const std::string& folder : folders) {
    for (const std::string& spelling : spellings) {
      const std::string path = spelling.starts_with('/') ? spelling : io::join(folder, spelling);
      const io::Status status = io::status(path);
      if (status.kind == io::Kind::kMissing) continue;
      image.path = path;
      image.size = status.size;
      if (status.kind != io::Kind::kFile) image.reject = &kNotAFile;
      return;
    }
  }
  image.reject = tidy.find("://") != std::string::npos ? &kUrl : &kMissing;
}

}  // namespace

bool holds_images(const arrow::DataType& type) {
  return arrow::is_binary(type.id()) ||
         (type.id() == arrow::Type::STRUCT && field_index(type, "bytes") >= 0);
}

std::optional<int> find_image_column(const arrow::Schema& schema, const std::string& asked,
                                     const std::string& input) {
  if (!asked.empty()) {
    const auto position = find_name(schema.field_names(), asked);
    if (!position) return std::nullopt;
    const arrow::DataType& type = *schema.fields()[*position]->type();
    if (holds_images(type) || holds_paths(type)) return static_cast<int>(*position);
    fail<DataError>("{}: the column '{}' holds neither paths nor bytes", input, printable(asked));
  }
  const std::initializer_list<bool (*)(const arrow::Field&)> kinds = {
      [](const arrow::Field& field) {
        return holds_images(*field.type()) &&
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
  for (const auto matches : kinds) {
    std::vector<std::string> names;
    for (const FieldPtr& field : schema.fields()) {
      if (matches(*field)) names.push_back(field->name());
    }
    if (names.size() > 1) {
      fail<DataError>(
          "{}: the images could be in any of the columns {}. Name one with --image-column.", input,
          quoted_list(names));
    }
    if (!names.empty()) return schema.GetAllFieldIndices(names[0])[0];
  }
  return std::nullopt;
}

std::vector<ImageRef> find_images(const arrow::ArrayData& column,
                                  const std::vector<std::string>& folders) {
  std::vector<ImageRef> images(column.length);
  for (int64_t row = 0; row < column.length; ++row) {
    heartbeat();
    ImageRef& image = images[row];
    image.written = part_at(column, row, "path").value_or("");
    if (const auto bytes = part_at(column, row, "bytes")) {
      image.embedded = *bytes;
      image.size = std::ssize(*bytes);
    } else if (trim(image.written).empty()) {
      image.reject = &kUnnamed;
    } else {
      look_for(image, folders);
    }
    if (image.size > kLargestImage) image.reject = &kTooLarge;
  }
  return images;
}

}  // namespace shardsmith
