#pragma once

// Finding the files that rows name or hold.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "columns/file_column.h"
#include "io/folder.h"
#include "pack/inputs.h"

namespace shardsmith {

/// Knows where an input's relative paths may start from.
class FileFinder {
 public:
  explicit FileFinder(const std::optional<std::string>& root);

  struct Found {
    std::string path;
    io::Status status;
  };
  /// Also as Windows spells paths, and without white space around. Throws StorageError where the
  /// system will not say whether a file exists.
  std::optional<Found> find(const std::string& written, const InputFile& input) const;

  struct FoundArray {
    std::string path;
    std::optional<std::string> name;
  };
  /// The same for FILE or FILE:/DATASET, and for a dataset's own path of a blob. `name`, unless it
  /// is empty, is the dataset to take where the row names none.
  std::optional<FoundArray> find_array(const std::string& written, const InputFile& input,
                                       const std::string& name) const;

 private:
  std::vector<std::string> folders_for(const InputFile& input) const;

  std::optional<std::string> root_;
};

}  // namespace shardsmith
