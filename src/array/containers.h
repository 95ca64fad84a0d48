#pragma once

// The kinds of file and folder that hold arrays.

#include <optional>
#include <string>
#include <vector>

#include "array/store.h"

namespace shardsmith {

/// Where arrays may lie: a file, a folder, or a file's contents in memory.
struct ArrayLocation {
  /// Empty for memory.
  std::string path;
  /// Null for a folder.
  BufferPtr contents;
  /// If it is set, `contents` are only its first bytes.
  std::optional<io::FileBytes> unmapped;

  std::string_view bytes() const { return contents ? std::string_view(*contents) : ""; }
  /// All of the file, whether it is in memory or has to be fetched.
  io::FileBytes file() const { return unmapped ? *unmapped : io::FileBytes(contents); }
};

/// A row of the table in containers.cc. Its functions throw DataError without the file's name.
struct Container {
  /// What messages call it.
  std::string_view title;
  /// A file with one of these is an array even if its content says nothing, and so is damaged.
  std::vector<std::string_view> extensions;
  /// Goes by content. It may be given only a file's first bytes.
  bool (*probe)(const ArrayLocation&);
  /// Null if it always holds one array.
  std::vector<std::string> (*names)(const ArrayLocation&);
  ArrayStorePtr (*open)(const ArrayLocation&, const std::optional<std::string>& name);
  /// Whether those two take an unmapped file, and fetch only the parts of it that they need.
  bool fetches_parts = false;
  /// Null if it has no groups. The root is "".
  Attributes (*group_attributes)(const ArrayLocation&, const std::string& group) = nullptr;
};

/// The first container that knows the place, or null.
const Container* container_of(const ArrayLocation& place);

/// Throws DataError that says what the place is instead, or UsageError for a wrong name.
ArrayStorePtr open_container(const ArrayLocation& place, const std::optional<std::string>& name);

bool is_container_extension(std::string_view extension);

}  // namespace shardsmith
