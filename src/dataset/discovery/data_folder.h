#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/warnings.h"
#include "dataset/discovery/hub_card.h"
#include "dataset/discovery/partitions.h"
#include "dataset/discovery/split_rule.h"
#include "io/folder_walk.h"

namespace shardsmith {

/// What a file's place says of its rows.
struct Placement : SplitName {
  Partition partition;
};

using FileTest = std::function<bool(std::string_view path)>;

/// A folder of other people's files, at any depth. Datasets and stores within it are not among its
/// files. Paths are relative to it. Its const methods are thread-safe.
class DataFolder {
 public:
  /// Walks the folder, but for the canonical path `left_out`, and reads its card. Throws DataError
  /// for a store or a table with a log, and UsageError for a config that the card lacks.
  DataFolder(std::string path, std::string left_out, const std::optional<std::string>& config,
             Warnings& warnings);

  const std::string& path() const { return path_; }
  io::FolderWalk walk() const;
  /// Visits all files but bookkeeping and the card.
  void for_each(const SplitRule::Visit& visit) const;
  bool is_passed_over(std::string_view file) const;

  /// Whether the config has a file with such an extension, or one that lists others. A README does
  /// not count.
  bool has(const FileTest& extension_test) const;
  const std::vector<std::string>& file_lists() const { return file_lists_; }
  /// Ours, and those from save_to_disk.
  const std::vector<std::string>& datasets() const { return datasets_; }
  const std::vector<std::string>& saved_datasets() const { return saved_datasets_; }
  /// From each store's path to its format.
  const std::map<std::string, std::string_view>& stores() const { return stores_; }
  /// Such as " It has a VTK file, which shardsmith does not read.", or nothing.
  std::string remark_on_formats() const;

  std::vector<std::string> config_names() const;
  /// Null if the card has none, or several and no default.
  const CardConfig* config() const { return config_ ? &*config_ : nullptr; }
  bool is_in_config(std::string_view file) const;
  /// Goes on as if the card had no configs.
  void drop_config();
  /// The card's features, as Arrow metadata of `datasets`, or nothing.
  std::string features() const;

  /// Finds the splits and partitions that these of its files show. It comes before what follows.
  void learn(const FileTest& is_data);
  const SplitRule& rule() const { return rule_; }
  const arrow::FieldVector& partition_fields() const { return partition_fields_; }
  Placement place_of(std::string_view file) const;

 private:
  void read_card(const std::optional<std::string>& config, Warnings& warnings);
  void count_files();

  std::string path_;
  std::string left_out_;
  std::optional<HubCard> card_;
  std::optional<CardConfig> config_;
  /// Unset if there are too many to hold.
  std::optional<std::vector<std::string>> files_;
  std::map<std::string, int64_t> extensions_;
  std::vector<std::string> file_lists_;
  std::vector<std::string> datasets_;
  std::vector<std::string> saved_datasets_;
  std::map<std::string, std::string_view> stores_;
  SplitRule rule_;
  arrow::FieldVector partition_fields_;
};

/// Whether Hugging Face's save_to_disk wrote this folder.
bool is_saved_to_disk(const std::string& folder);

/// Counts the files of a folder that no row comes from.
class UnreadFiles {
 public:
  void add(std::string_view file);
  /// Says so, if there are any, and if they are more than READMEs and licences.
  void report(const std::string& folder, Warnings& warnings) const;

 private:
  std::map<std::string, int64_t> extensions_;
  std::string example_;
};

}  // namespace shardsmith
