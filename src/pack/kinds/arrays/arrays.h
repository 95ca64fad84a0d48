#pragma once

#include "pack/kinds/shared.h"

namespace shardsmith {

/// The names that are tried first for a column of arrays.
bool is_array_name(std::string_view name);

/// Such a file is an array or is damaged, whatever its content says.
bool has_array_extension(std::string_view path);

struct FoundArray {
  std::string path;
  std::optional<std::string> name;
};
/// Finds FILE or FILE:/DATASET, or a dataset's own path of a blob.
std::optional<FoundArray> find_array(const std::string& written, const InputFile& input,
                                     const Settings& settings);

/// In order, and named from the folder.
std::vector<std::string> zarr_stores_in(const DataFolder& folder);
/// Stands for an array of a Zarr store as add_to_digest does for a file. Returns its stored bytes.
int64_t add_store_to_digest(const std::string& store, const std::string& name, Hasher& digest);

std::unique_ptr<Recipe> arrays_recipe(const RecipeContext& context);
std::unique_ptr<Source> array_source(const InputFile& input, const SourceContext& context);

/// See Kind::check_listed. It compares shapes and dtypes, and a file that is gone is no change.
void check_listed_arrays(std::span<const InputFile> inputs, std::span<const InputEntry> entries,
                         const KeptVersion& kept, const SourceContext& context);

}  // namespace shardsmith
