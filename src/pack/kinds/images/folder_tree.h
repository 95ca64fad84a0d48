#pragma once

// Which folders of a tree of images are classes, as docs/images.md gives the rules.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace shardsmith {

/// The folders on a file's path, outermost first, but for those of partitions.
std::vector<std::string> folders_above(std::string_view file);

struct ClassFolder {
  /// As folders_above gives it, with a slash after each folder.
  std::string path;
  std::string name;
  /// That of the folder that it lies in, if that is a split's.
  std::string split;
  bool has_siblings = false;
  /// If it has several folders, which might be the real classes, the name of one.
  std::string inner;
};

class FolderTree {
 public:
  void add(std::string_view file);
  bool is_flat() const { return folders_.empty(); }

  /// A folder with a `known` name is a class even if it is the only one. `keeps_splits` says that
  /// the pack takes splits from these paths.
  std::vector<ClassFolder> classes(const std::set<std::string>& known, bool keeps_splits) const;

 private:
  struct Search;
  bool has_splits(bool keeps_splits) const;
  void find_classes(const std::string& path, const std::string& split, Search& search) const;

  std::map<std::string, FolderTree> folders_;
  bool has_files_ = false;
};

}  // namespace shardsmith
