#pragma once

// From paths and globs to files, each with its split and partition values. `open`, `info` and every
// pack find their files here.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "dataset/discovery/data_folder.h"

namespace shardsmith {

/// Which of a folder's files are read.
struct FolderChoice {
  /// The files that are found, each by itself. If unset, the folder is found in their place.
  FileTest is_input;
  /// The files that become a row each, such as images, if there are such.
  FileTest is_row;
};

struct DiscoveryOptions {
  /// Gives nothing for a folder that has no file of use.
  std::function<std::optional<FolderChoice>(const DataFolder&)> choose;
  /// Follows "FOLDER holds no " in the error for such a folder.
  std::string wanted;
  /// If a glob matches files with such a name, it gives no others.
  FileTest is_preferred;
  /// Whether a folder has a layout that the caller reads by itself.
  FileTest has_own_layout;
  /// Whether a folder that a path names is taken as if it were one file.
  FileTest is_store;
  std::optional<std::string> config;
  /// The canonical path of a folder to pass over.
  std::string left_out;
  bool reports_unread = false;
  /// Whether the rows of any table may name its folder's other files, so that only the caller can
  /// tell which are unread.
  bool rows_name_files = false;
};

struct FoundFile {
  std::string path;
  Placement place;
  /// Whether a manifest, a card or save_to_disk gives its split, rather than a name.
  bool is_stated = false;
  /// False for a file that the card's config leaves out.
  bool is_in_config = true;
  /// See DiscoveryOptions.
  bool is_store = false;
  /// Files of one split are read in this order, and otherwise as they were found.
  size_t order = 0;
  /// The folder that it was found in or is itself, if any, and its path there.
  std::shared_ptr<const DataFolder> folder;
  std::string relative;
  /// Set where it is such a folder, or lists such files: see FolderChoice.
  FileTest is_row;
  /// The position of the path that gave it.
  size_t source = 0;
  /// The same for all that was found through one match of one path.
  size_t group = 0;
  /// Of a dataset's shard: the files with its added columns.
  std::vector<std::string> sides;
};

struct Discovery {
  /// In the order of the paths, and of names within each. A card may put one in several splits.
  std::vector<FoundFile> files;
  arrow::FieldVector partition_fields;
  /// The splits that names show, and what speaks for and against them: see SplitRule.
  std::set<std::string> named_splits;
  bool is_doubtful = false;
  bool has_held_out_among_others = false;
  /// Of the card that was found, and the one of them that applies.
  std::vector<std::string> configs;
  std::string config;
  /// For datasets whose commit is not finished: from each new file's own path to its staged one.
  std::map<std::string, std::string> staged;

  /// Throws UsageError if there are several configs, and none applies.
  void require_config(const std::string& name) const;
};

/// Throws NotFoundError for a path that gives no file, DataError for a format that is refused, and
/// UsageError.
Discovery discover(std::span<const std::string> paths, const DiscoveryOptions& options,
                   Warnings& warnings);

/// Whether a path within a folder is that of an Arrow or Parquet file. As in Spark, names that
/// start with an underscore are not data.
bool is_shard_path(std::string_view relative);

}  // namespace shardsmith
