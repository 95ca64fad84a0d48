#pragma once

// What the kinds are built from.

#include "pack/kind.h"

namespace shardsmith {

const Kind& images_kind();
const Kind& csv2arrow_kind();
const Kind& text_kind();
const Kind& arrays_kind();
const Kind& cgns_kind();

using ExtensionTest = bool (*)(std::string_view);
FileTest named_with(ExtensionTest test);
bool is_tar_extension(std::string_view extension);

/// The folder's files of the first of these kinds that it has.
std::optional<FolderChoice> first_of(const DataFolder& folder,
                                     std::initializer_list<ExtensionTest> kinds);
/// A row for each file of a kind, unless tables called metadata list them with their other columns.
FolderChoice row_files(const DataFolder& folder, ExtensionTest kind,
                       const FileTest& is_list = is_file_list);

/// The same recipe, which also stages the arrays that rows of another dataset name.
std::unique_ptr<Recipe> with_copied_arrays(std::unique_ptr<Recipe> recipe, const WorkFolder& work);

/// The spellings that are known in a list of arrays or samples.
inline std::vector<std::string> usual_list_names() {
  return {"path", "file_name", "caption", "array", "array_path", "sample", "sample_path", "id"};
}

/// Names for a column of paths that say nothing of the files' kind.
bool is_plain_path_name(std::string_view name);

}  // namespace shardsmith
