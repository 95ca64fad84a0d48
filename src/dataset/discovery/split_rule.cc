#include "dataset/discovery/split_rule.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "dataset/discovery/file_names.h"
#include "dataset/discovery/partitions.h"

namespace shardsmith {
namespace {

constexpr std::string_view kWordEnds = "-._ 0123456789";
constexpr size_t kMostParents = 1000;

// From the strongest. A file's own name in NAME-00000-of-00001 is a split only beside others.
enum Level : uint8_t { kPartition, kHubShard, kFolder, kFile, kShard, kLevels };

struct Clue {
  std::string split;
  std::string alias;
  /// Whether the name is nothing but the split's.
  bool is_plain = false;
  /// For a folder, the length of the path above it.
  size_t depth = 0;
};

// A name with the keywords of two splits, such as train_test_split, shows neither.
Clue keyword_in(std::string_view name) {
  Clue clue;
  for (size_t start = 0, end = 0; start < name.size(); start = end + 1) {
    end = std::min(name.find_first_of(kWordEnds, start), name.size());
    const std::string_view word = name.substr(start, end - start);
    std::string split = split_of_keyword(word);
    if (split.empty()) continue;
    if (!clue.split.empty() && clue.split != split) return {};
    clue = {std::move(split), ascii_lower(word), word.size() == name.size()};
  }
  return clue;
}

// The NAME of NAME-00000-of-00001.parquet, or nothing.
std::string shard_stem(const std::string& name) {
  const size_t of = name.rfind("-of-");
  constexpr const char* kPattern = "?*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*.*";
  if (of == std::string::npos || of < 7 || fnmatch(kPattern, name.c_str(), 0) != 0) return "";
  return name.substr(0, of - 6);
}

bool is_generic(std::string_view stem) {
  return is_one_of(ascii_lower(stem), {"data", "dataset", "part", "shard", "chunk", "file"});
}

// The outermost folder that is called just by a keyword wins, since classes lie below splits.
Clue folder_clue(std::string_view path) {
  Clue found;
  for (size_t start = 0, end = 0; (end = path.find('/', start)) != std::string_view::npos;
       start = end + 1) {
    const std::string_view folder = path.substr(start, end - start);
    Clue clue = is_partition_folder(folder) ? Clue() : keyword_in(folder);
    clue.depth = start;
    if (clue.is_plain) return clue;
    if (found.split.empty()) found = std::move(clue);
  }
  return found;
}

std::array<Clue, kLevels> clues_in(std::string_view path) {
  std::array<Clue, kLevels> clues;
  const Partition partition = partition_of(path);
  if (const PartitionValue* const value = find_value(partition, "split"); value != nullptr) {
    const std::string split = value->text.value_or("");
    clues[kPartition] = {split, split_of_keyword(split), true};
  }
  clues[kFolder] = folder_clue(path);

  const std::string name(path.substr(path.rfind('/') + 1));
  const std::string stem = shard_stem(name);
  clues[kFile] = keyword_in(name);
  clues[kFile].is_plain =
      is_table_extension(format_extension(name)) &&
      !split_of_keyword(stem.empty() ? name.substr(0, name.find('.')) : stem).empty();
  if (!clues[kFile].is_plain && !stem.empty()) clues[kFile].alias = stem;
  if (path == "data/" + name) {
    clues[kHubShard] = {stem, is_generic(stem) ? "train" : split_of_keyword(stem), true};
  }
  if (!is_generic(stem)) clues[kShard] = {stem, "", true};
  return clues;
}

size_t strongest(const std::array<Clue, kLevels>& clues) {
  return std::ranges::find_if_not(clues, &std::string::empty, &Clue::split) - clues.begin();
}

// Hugging Face leaves out every file with a weaker clue than others have. Here one counts if it
// brings a split of its own, as test.csv does beside train/.
bool counts(size_t level, const std::string& split, size_t leading_level,
            const std::set<std::string>& leading_splits) {
  if (level == kShard) return leading_level == kFile;
  const auto is_alike = [&](const std::string& leading) {
    return leading == split || split_of_keyword(leading) == split;
  };
  return level == leading_level ||
         (level < kShard && std::ranges::none_of(leading_splits, is_alike));
}

}  // namespace

std::string split_of_keyword(std::string_view word) {
  if (word.size() < 3 || word.size() > 10) return "";
  const std::string lower = ascii_lower(word);
  if (is_one_of(lower, {"train", "training"})) return "train";
  if (is_one_of(lower, {"validation", "valid", "val", "dev"})) return "validation";
  return is_one_of(lower, {"test", "testing", "eval", "evaluation"}) ? "test" : "";
}

SplitRule::SplitRule(const std::function<void(const Visit&)>& for_each) {
  learn(for_each);
  // A folder that holds everything, such as training_data, must not hide the splits within it.
  const Clue shared = folder_clue(shared_folder_);
  if (shared.split.empty() || level_ != kFolder) return;
  SplitRule inner;
  inner.skipped_ = shared_folder_.size();
  inner.learn(for_each);
  if (inner.splits_.size() > 1 && (inner.covers_all() || inner.plain_splits_.size() > 1) &&
      (!shared.is_plain || inner.level_ <= kFolder)) {
    *this = std::move(inner);
  }
}

void SplitRule::learn(const std::function<void(const Visit&)>& for_each) {
  struct Tally {
    int64_t files = 0;
    bool is_plain = false;
  };
  std::map<std::pair<size_t, std::string>, Tally> tallies;
  for_each([&](std::string_view path) {
    path.remove_prefix(skipped_);
    if (outside_++ == 0) shared_folder_ = path.substr(0, path.rfind('/') + 1);
    while (!path.starts_with(shared_folder_)) {
      shared_folder_.pop_back();
      shared_folder_.resize(shared_folder_.rfind('/') + 1);
    }
    const auto clues = clues_in(path);
    const size_t level = strongest(clues);
    if (level == kLevels) return;
    const Clue& clue = clues[level];
    Tally& tally = tallies[{level, clue.split}];
    ++tally.files;
    tally.is_plain |= clue.is_plain;
    if (level == kFolder && parents_.size() < kMostParents) {
      parents_.emplace(path.substr(0, clue.depth));
    }
  });
  for (const auto& [key, tally] : tallies) {
    const auto& [level, split] = key;
    level_ = std::min(level_, level);
    if (!counts(level, split, level_, leading_splits_)) continue;
    if (level == level_) leading_splits_.insert(split);
    splits_.insert(split);
    if (tally.is_plain) plain_splits_.insert(split);
    inside_ += tally.files;
    outside_ -= tally.files;
  }
}

std::string SplitRule::of_folder(const std::string& path) { return folder_clue(path + "/").split; }

SplitName SplitRule::of(std::string_view path) const {
  if (splits_.empty()) return {};
  path.remove_prefix(std::min(skipped_, path.size()));
  const auto clues = clues_in(path);
  if (const size_t level = strongest(clues); level < kLevels) {
    const Clue& clue = clues[level];
    if (counts(level, clue.split, level_, leading_splits_)) return {clue.split, clue.alias};
    return {"", clue.split};
  }
  if (!splits_.contains("train")) return {"", "train"};
  for (size_t start = 0, end = 0; (end = path.find('/', start)) != std::string_view::npos;
       start = end + 1) {
    if (parents_.contains(path.substr(0, start))) {
      return {"", std::string(path.substr(start, end - start))};
    }
  }
  return {};
}

}  // namespace shardsmith
