#pragma once

#include "pack/kinds/shared.h"

namespace shardsmith {

/// The columns to tokenize, or the one of chats.
inline std::vector<std::string> text_columns_of(const PackOptions& options) {
  if (!options.text_columns.empty()) return options.text_columns;
  return {options.messages_column.value_or("text")};
}
inline std::string text_column_of(const Settings& settings) {
  return text_columns_of(settings.options)[0];
}

bool is_text_output(std::string_view column, const PackOptions& options);
std::unique_ptr<Source> text_file_source(io::Reader text, const InputFile& input,
                                         const SourceContext& context);
std::unique_ptr<Source> text_folder_source(const InputFile& input, const SourceContext& context);

}  // namespace shardsmith
