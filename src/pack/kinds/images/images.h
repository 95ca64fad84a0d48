#pragma once

#include "pack/kinds/shared.h"

namespace shardsmith {

bool is_image_output(std::string_view column);
std::unique_ptr<Recipe> images_recipe(const Settings& settings);
std::unique_ptr<Source> image_folder_source(const InputFile& input, const SourceContext& context);

}  // namespace shardsmith
