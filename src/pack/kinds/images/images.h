#pragma once

#include <set>

#include "pack/file_cells.h"
#include "pack/kinds/shared.h"

namespace shardsmith {

/// A column of some rows that names or holds images.
struct ImageColumn {
  /// Among the rows' columns, or -1 if they lack it.
  int position;
  /// As --image-column gave it, if it did.
  std::string asked;
  /// Whether it becomes `image`, `md5`, `width` and the rest. Any other keeps a name of its own.
  bool is_main;
  /// Whether a row without it is rejected.
  bool is_required;
  FileCells cells;

  /// Of the column of its bytes.
  std::string name() const;
  /// Such as `width` for the main one, and `mask_width` for another.
  std::string name_of(std::string_view fact) const;
};

/// The column that names or holds the images, if there is one: `asked` if that is not empty. Throws
/// DataError if two columns could be it.
std::optional<int> find_image_column(const arrow::Schema& schema, const std::string& asked,
                                     const std::string& input);

/// Finds the image columns of some rows, and their files. Throws as Recipe::prepare does.
std::vector<ImageColumn> find_image_columns(const arrow::RecordBatch& batch, const InputFile& input,
                                            const Settings& settings, bool starts_input);

/// Throws UsageError if two of them would be stored under one name.
void check_image_columns(const PackOptions& options);

/// The columns that a pack adds, but for those of a first image column that turns out to be lists.
std::set<std::string> image_outputs(const PackOptions& options);

/// The input's columns that stay beside those, under the names that they then have.
Columns columns_beside_images(const arrow::RecordBatch& batch, std::span<const ImageColumn> images,
                              const Settings& settings);

std::unique_ptr<Recipe> images_recipe(const RecipeContext& context);
std::unique_ptr<Source> image_folder_source(const InputFile& input, const SourceContext& context);

}  // namespace shardsmith
