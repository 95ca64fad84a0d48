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

/// A row names no file, or one that is not there.
class MissingFile : public DataError {
 public:
  using DataError::DataError;
};

/// The text of a row's `id` or else its `key`, if it has one.
std::optional<std::string> own_id(const arrow::RecordBatch& batch, int64_t row);

/// The names of the columns that pass the first of these tests that any passes.
std::vector<std::string> best_columns(const arrow::Schema& schema,
                                      std::initializer_list<bool (*)(const arrow::Field&)> tests);

/// A column of one row.
DataPtr one_text(std::string_view text);

/// A row's columns under the names that `rename` gives, or left out where it gives none. Its id is
/// called `id`; if it lacks one, `other_id` comes first.
Columns columns_with_id(
    const arrow::RecordBatch& batch, int64_t row, std::string_view other_id,
    const std::function<std::optional<std::string>(int column, std::string name)>& rename);

/// The spellings that are known in a list of arrays or samples.
inline std::vector<std::string> usual_list_names() {
  return {"path", "file_name", "caption", "array", "array_path", "sample", "sample_path", "id"};
}

/// Names for a column of paths that say nothing of the files' kind.
bool is_plain_path_name(std::string_view name);

}  // namespace shardsmith
