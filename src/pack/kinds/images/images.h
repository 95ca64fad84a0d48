#pragma once

#include "pack/kinds/shared.h"

namespace shardsmith {

struct Unreadable {
  std::string_view kind;
  const char* reason;
};

/// Where a row's image is.
struct ImageRef {
  /// As the row gives it.
  std::string written;
  /// Empty if the row holds the bytes.
  std::string path;
  std::string_view embedded;
  int64_t size = 0;
  /// Set if there is no image to read.
  const Unreadable* reject = nullptr;
};

/// The column that names or holds the images, if there is one: `asked` if that is not empty. Throws
/// DataError if two columns could be it.
std::optional<int> find_image_column(const arrow::Schema& schema, const std::string& asked,
                                     const std::string& input);

/// Finds the image of each row of a column. Throws as find_file does.
std::vector<ImageRef> find_images(const arrow::ArrayData& column, const Settings& settings,
                                  const InputFile& input);

bool is_image_output(std::string_view column);
std::unique_ptr<Recipe> images_recipe(const RecipeContext& context);
std::unique_ptr<Source> image_folder_source(const InputFile& input, const SourceContext& context);

}  // namespace shardsmith
