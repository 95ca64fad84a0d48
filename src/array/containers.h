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

  std::string_view bytes() const { return contents ? std::string_view(*contents) : ""; }
};

/// A row of the table in containers.cc. Its functions throw DataError without the file's name.
struct Container {
  /// What messages call it. Empty for one that is known only to be refused.
  std::string_view title;
  /// A file with one of these is an array even if its content says nothing, and so is damaged.
  std::vector<std::string_view> extensions;
  /// Goes by content. Of an object in a store it may be given only the first bytes.
  bool (*probe)(const ArrayLocation&);
  /// Null if it always holds one array.
  std::vector<std::string> (*names)(const ArrayLocation&);
  ArrayStorePtr (*open)(const ArrayLocation&, const std::optional<std::string>& name);
  /// Optional: opens an object in a store without fetching all of it, or else returns null.
  ArrayStorePtr (*open_object)(const io::FileBytes&) = nullptr;
};

/// The first container that knows the place, or null.
const Container* container_of(const ArrayLocation& place);

/// Throws DataError that says what the place is instead, or UsageError for a wrong name.
ArrayStorePtr open_container(const ArrayLocation& place, const std::optional<std::string>& name);

/// Null unless a container reads this object a part at a time.
ArrayStorePtr open_container_object(const io::FileBytes& object);

bool is_container_extension(std::string_view extension);

}  // namespace shardsmith
