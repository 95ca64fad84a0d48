#pragma once

#include <optional>
#include <string>

#include "columns/file_column.h"
#include "io/folder.h"
#include "pack/inputs.h"

namespace shardsmith {

struct NamedFile {
  std::string path;
  io::Status status;
};

/// Finds the file that a row of an input names, also as Windows spells paths, and without white
/// space around. Throws StorageError where the system will not say whether a file exists.
std::optional<NamedFile> find_file(const std::string& written, const InputFile& input,
                                   const Settings& settings);

}  // namespace shardsmith
