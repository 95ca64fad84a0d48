#pragma once

// Splits by the names of files and folders, as docs/splits.md gives the rules.

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace shardsmith {

struct SplitName {
  /// Empty for a file that is in none of the splits that names show.
  std::string split;
  /// What else it may be asked for by: "val" for validation, or a guess for a file without a split.
  std::string alias;
};

/// "train", "validation" or "test" for a word that stands for one, in any letter case; else empty.
std::string split_of_keyword(std::string_view word);

/// What the names of a collection of files show. Its memory does not grow with their number.
class SplitRule {
 public:
  using Visit = std::function<void(std::string_view path)>;

  SplitRule() = default;
  /// `for_each` visits each file's path within the collection. It may be called twice.
  explicit SplitRule(const std::function<void(const Visit&)>& for_each);

  SplitName of(std::string_view path) const;
  /// The split that a folder's path shows by itself, or nothing.
  static std::string of_folder(const std::string& path);

  const std::set<std::string>& splits() const { return splits_; }
  bool covers_all() const { return outside_ == 0; }
  /// Whether the keywords may be chance, as in the class folders bullet_train and test_tube.
  bool is_doubtful() const { return outside_ > inside_ && plain_splits_.size() < 2; }
  /// Whether some file or folder is called just "test", or the like.
  bool plainly_shows_held_out() const {
    return plain_splits_.size() > plain_splits_.count("train");
  }

 private:
  void learn(const std::function<void(const Visit&)>& for_each);

  /// How much of each path is passed over, and how much all paths share.
  size_t skipped_ = 0;
  std::string shared_folder_;
  /// The strongest kind of clue that any path has, and the splits that it gives.
  size_t level_ = SIZE_MAX;
  std::set<std::string> leading_splits_;
  std::set<std::string> splits_;
  std::set<std::string> plain_splits_;
  /// The folders that hold splits' folders.
  std::set<std::string, std::less<>> parents_;
  int64_t inside_ = 0;
  int64_t outside_ = 0;
};

}  // namespace shardsmith
