#pragma once

// For formats that work out their files' names, and to which a file's absence means something.

#include <optional>
#include <string>

#include "io/file_bytes.h"

namespace shardsmith::io {

struct FileVersion : Status {
  /// A tag counts for more than a time, which also changes if the same contents are put again.
  bool operator==(const FileVersion& other) const {
    return size == other.size && tag == other.tag && (!tag.empty() || modified == other.modified);
  }
};

/// Nothing only if the storage says that there is no such file. A folder, a link that leads nowhere
/// and any other failure throw StorageError. It lists nothing, and so needs no right to.
std::optional<FileVersion> look_for_file(const std::string& path);

/// A small local file is read at once, which takes less time than mapping it. Reading a remote
/// one throws Changed unless it is still that version.
FileBytes open_found_file(const std::string& path, const FileVersion& version);

}  // namespace shardsmith::io
