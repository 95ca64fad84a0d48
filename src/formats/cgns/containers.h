#pragma once

// The two kinds of file that hold CGNS nodes. Their readers throw DataError, without the file's
// name.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/cgns/tree.h"

namespace shardsmith::cgns {

struct Link {
  /// Empty for the file that has the link.
  std::string file;
  std::string path;
};

/// A node as its file has it, before links are followed.
struct FileNode {
  std::string name;
  std::string label;
  LazyValue value;
  std::optional<Link> link;
  std::vector<FileNode> children;
};

bool is_adf(std::string_view contents);

/// Each returns the root. Values keep the contents alive.
FileNode read_adf(const BufferPtr& contents);
FileNode read_hdf5(const BufferPtr& contents);

}  // namespace shardsmith::cgns
