#include "pack/kinds/images/folder_tree.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "dataset/discovery/partitions.h"
#include "dataset/discovery/split_rule.h"

namespace shardsmith {

struct FolderTree::Search {
  const std::set<std::string>& known;
  bool keeps_splits;
  std::vector<ClassFolder> found;
};

std::vector<std::string> folders_above(std::string_view file) {
  // A list may give any path, and the tree is gone through by recursion.
  constexpr size_t kDeepestFolder = 64;
  file = trim(file);
  std::vector<std::string> folders;
  for (size_t end = 0; folders.size() < kDeepestFolder &&
                       (end = file.find_first_of("/\\")) != std::string_view::npos;
       file.remove_prefix(end + 1)) {
    const std::string_view name = file.substr(0, end);
    if (!is_one_of(name, {"", ".", ".."}) && !is_partition_folder(name)) {
      folders.push_back(as_utf8(name));
    }
  }
  return folders;
}

void FolderTree::add(std::string_view file) {
  FolderTree* folder = this;
  for (const std::string& name : folders_above(file)) folder = &folder->folders_[name];
  folder->has_files_ = true;
}

// A class may be called train, as in CIFAR-100, but then it has no folders and many siblings.
bool FolderTree::has_splits(bool keeps_splits) const {
  size_t named = 0;
  size_t plain = 0;
  bool has_inner = false;
  for (const auto& [name, folder] : folders_) {
    if (SplitRule::of_folder(name).empty()) continue;
    ++named;
    plain += split_of_keyword(name).empty() ? 0 : 1;
    has_inner = has_inner || !folder.is_flat();
  }
  const bool are_many = 2 * named >= folders_.size();
  return has_inner ? are_many || keeps_splits
                   : named > 0 && (plain == folders_.size() || (are_many && keeps_splits));
}

void FolderTree::find_classes(const std::string& path, const std::string& split,
                              Search& search) const {
  const bool are_splits = split.empty() && has_splits(search.keeps_splits);
  const auto holds_split_classes = [&](const auto& entry) {
    const FolderTree& folder = entry.second;
    return folder.has_splits(false) && !std::ranges::all_of(folder.folders_, [](auto& inner) {
             return inner.second.is_flat();
           });
  };
  const bool are_above_splits = split.empty() && std::ranges::all_of(folders_, holds_split_classes);
  for (const auto& [name, folder] : folders_) {
    const std::string own = path + name + "/";
    // Archives unpack into a folder of their own, as in train/train/.
    const bool wraps = folders_.size() == 1 && !search.known.contains(name) &&
                       (!folder.has_files_ || folder.folders_.size() > 1 ||
                        (!split.empty() && SplitRule::of_folder(name) == split));
    if (are_splits) {
      const std::string keyword = SplitRule::of_folder(name);
      folder.find_classes(own, keyword.empty() ? name : keyword, search);
    } else if (wraps || are_above_splits) {
      folder.find_classes(own, split, search);
    } else {
      const bool is_divided = folder.folders_.size() > 1 && !folder.has_splits(true);
      search.found.push_back({own, name, split, folders_.size() > 1,
                              is_divided ? folder.folders_.begin()->first : ""});
    }
  }
}

std::vector<ClassFolder> FolderTree::classes(const std::set<std::string>& known,
                                             bool keeps_splits) const {
  Search search{known, keeps_splits};
  find_classes("", "", search);
  return std::move(search.found);
}

}  // namespace shardsmith
