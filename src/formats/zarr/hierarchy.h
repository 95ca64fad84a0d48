#pragma once

// A store is a tree of folders, each a group or an array. Consolidated metadata is a copy of their
// documents that may be stale, so it only stands in for what the storage cannot give.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/zarr/document.h"
#include "io/keyed_file.h"

namespace shardsmith::zarr {

constexpr const char* kDocumentName = "zarr.json";

struct Node {
  std::string folder;
  int version = 3;
  bool is_array = false;
  /// zarr.json, .zarray or .zgroup.
  Document document;
  Document attributes;
  /// The file that the document came from, and what that was then.
  std::string source;
  io::FileVersion source_version;
};

/// Whether the folder has the document of an array or a group. Throws StorageError.
bool is_node(const std::string& folder);

/// Throws DataError for a damaged document, and StorageError.
std::optional<Node> find_node(const std::string& folder);

/// A name without its outer slashes. Throws UsageError if it could lead out of the store.
std::string clean_name(std::string_view name);

/// What lies at a clean name below a group.
std::optional<Node> find_below(const Node& group, const std::string& name);

/// Everything below a group, by clean name. One whose document is damaged counts as an array, with
/// a null document, so that opening it says why. Throws StorageError if it cannot list.
std::map<std::string, Node> walk(const Node& group);

/// The arrays below a group, such as "/a/b", in order. Without a listing, those that are
/// consolidated.
std::vector<std::string> list_arrays(const Node& group);

}  // namespace shardsmith::zarr
