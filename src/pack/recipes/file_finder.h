#pragma once

// Finding the files that rows name or hold.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/folder.h"
#include "pack/inputs.h"

namespace shardsmith {

/// Whether a column holds files' bytes: binary, or a struct of `bytes` and `path`, as Hugging
/// Face's images are.
bool holds_bytes(const arrow::DataType& type);
bool holds_paths(const arrow::DataType& type);

/// The "path" or the "bytes" that a row of either kind of column has.
std::optional<std::string_view> part_at(const arrow::ArrayData& column, int64_t row,
                                        const std::string& part);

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

 private:
  std::vector<std::string> folders_for(const InputFile& input) const;

  std::optional<std::string> root_;
};

}  // namespace shardsmith
