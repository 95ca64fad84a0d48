#pragma once

#include "pack/kinds/shared.h"

namespace shardsmith {

inline std::string text_column_of(const Settings& settings) {
  return settings.options.text_column.value_or("text");
}

bool is_text_output(std::string_view column);
std::unique_ptr<Recipe> text_recipe(const RecipeContext& context, Tokenizer tokenizer);
std::unique_ptr<Source> text_file_source(io::Reader text, const InputFile& input,
                                         const SourceContext& context);
std::unique_ptr<Source> text_folder_source(const InputFile& input, const SourceContext& context);

}  // namespace shardsmith
