#pragma once

#include <string>
#include <string_view>

namespace shardsmith::io::hub {

/// hf://datasets/OWNER/NAME[@REVISION][/PATH]
struct Location {
  /// Throws UsageError.
  static Location parse(std::string_view url);

  /// The length of a URL's start up to its path, or of all of one that is malformed.
  static size_t root_bytes(std::string_view url);

  std::string repository;
  /// A branch, a tag or a commit.
  std::string revision;
  /// Without empty parts or dots.
  std::string path;
};

bool is_commit(std::string_view revision);

/// Whether it can be joined to a local folder without leaving that.
bool is_safe_path(std::string_view path);

}  // namespace shardsmith::io::hub
