#pragma once

// Parts of the engine that the Python package's own adapters use. It is not installed.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "shardsmith/runtime.h"

namespace arrow {
class DataType;
}

namespace shardsmith {

/// The type of a column that holds integers or floats of these two types.
SHARDSMITH_API std::shared_ptr<arrow::DataType> widen_numbers(
    const std::shared_ptr<arrow::DataType>& first, const std::shared_ptr<arrow::DataType>& second);

/// Runs `work` under a progress bar, which shows what it reports.
SHARDSMITH_API void run_with_progress(bool quiet,
                                      const std::function<void(const ProgressCallback&)>& work);

/// The new contents of a folder whose files are listed by an index.
struct FileSet {
  /// The file of each name was written as `<position>.staged`.
  std::vector<std::string> names;
  /// Earlier files that are to go.
  std::vector<std::string> stale;
  std::string index;
};

/// Has `write` fill a hidden folder, and then moves its files into `folder`, durably. A crash may
/// leave no index, but never one beside files that are not its own. Throws StorageError, or
/// ConflictError if the folder has another writer.
SHARDSMITH_API void replace_file_set(const std::string& folder, const std::string& index_name,
                                     const std::function<FileSet(const std::string&)>& write);

}  // namespace shardsmith
