#pragma once

#include <set>
#include <string>

#include "formats/cgns/tree.h"
#include "shardsmith/sample.h"

namespace shardsmith::cgns {

struct File {
  Tree tree;
  /// The canonical paths of the other files that links led to.
  std::set<std::string> linked;
};

/// Reads ADF or HDF5, following links. Names that are not UTF-8 are converted from `encoding`, if
/// that is given. Throws DataError without the file's name, and StorageError.
File read_file(const std::string& path, const std::string& encoding = "");

/// The same for a file's contents, whose links may not lead to another file.
File read_contents(const BufferPtr& contents, const std::string& encoding = "");

/// Writes HDF5, without syncing. Throws DataError, naming a node that CGNS cannot hold.
void write_file(const std::string& path, const Node& root);

}  // namespace shardsmith::cgns
