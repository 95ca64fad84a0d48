#pragma once

// --file-column, which any kind of pack takes.

#include <memory>

#include "pack/recipe.h"

namespace shardsmith {

/// Throws UsageError for columns that would be stored under one name, or that the kind reads
/// itself.
void check_file_columns(const Settings& settings);

/// A recipe that does what `inner` does, and stores the files that those columns name.
std::unique_ptr<Recipe> with_file_columns(std::unique_ptr<Recipe> inner,
                                          const RecipeContext& context);

}  // namespace shardsmith
