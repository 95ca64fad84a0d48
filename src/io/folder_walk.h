#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "io/folder.h"

namespace shardsmith::io {

/// Goes through a folder depth first and in byte order, holding only the open listings. It skips
/// litter, and folders that it has been in.
class FolderWalk {
 public:
  /// Given a folder, named from the root, and its entries, says whether to go into it.
  using Filter = std::function<bool(const std::string&, std::span<const Entry>)>;

  /// `left_out` is a canonical path.
  FolderWalk(std::string root, const std::string& left_out, Filter enters);

  /// The next entry that is no folder, named from the root.
  std::optional<Entry> next();

  /// Whether the folder of the last entry has one of this name.
  bool has_neighbour(const std::string& name) const;

  /// About the share of the entries that have been passed.
  double fraction() const;

 private:
  struct Level {
    std::string folder;
    std::vector<Entry> entries;
    size_t next = 0;
  };
  void enter(const std::string& folder);

  std::string root_;
  Filter enters_;
  std::set<std::string> visited_;
  std::vector<Level> levels_;
};

}  // namespace shardsmith::io
