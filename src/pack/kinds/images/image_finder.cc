#include <arrow/type_traits.h>

#include "base/heartbeat.h"
#include "columns/file_column.h"
#include "pack/column_names.h"
#include "pack/kinds/images/images.h"

namespace shardsmith {
namespace {

// Hugging Face's Image feature has 32-bit offsets, and so has our column.
constexpr int64_t kLargestImage = INT32_MAX;

constexpr Unreadable kUnnamed{"no image", "the row names no image"};
constexpr Unreadable kMissing{"missing", "the file does not exist"};
constexpr Unreadable kUrl{"missing", "it is a URL; download it first"};
constexpr Unreadable kNotAFile{"not an image", "it is not a file"};
constexpr Unreadable kTooLarge{"too large", "the file is larger than the limit of 2 GiB"};

}  // namespace

std::optional<int> find_image_column(const arrow::Schema& schema, const std::string& asked,
                                     const std::string& input) {
  if (!asked.empty()) {
    const auto position = find_name(schema.field_names(), asked);
    if (!position) return std::nullopt;
    const arrow::DataType& type = *schema.fields()[*position]->type();
    if (holds_bytes(type) || holds_paths(type)) return static_cast<int>(*position);
    fail<DataError>("{}: the column '{}' holds neither paths nor bytes", input, printable(asked));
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

std::vector<ImageRef> find_images(const arrow::ArrayData& column, const Settings& settings,
                                  const InputFile& input) {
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
    } else if (const auto found = find_file(image.written, input, settings)) {
      image.path = found->path;
      image.size = found->status.size;
      if (found->status.kind != io::Kind::kFile) image.reject = &kNotAFile;
    } else {
      image.reject = image.written.find("://") != std::string::npos ? &kUrl : &kMissing;
    }
    if (image.size > kLargestImage) image.reject = &kTooLarge;
  }
  return images;
}

}  // namespace shardsmith
