#include "io/keyed_file.h"

#include <sys/stat.h>

#include "io/folder.h"
#include "io/system_error.h"

namespace shardsmith::io {
namespace {

// status() also calls a path missing if a file or a broken link is in its way, as when git-annex
// has not fetched a file, or a link's disk is not mounted.
void confirm_absence(const std::string& path) {
  struct stat found{};
  std::string at = path;
  while (lstat(at.c_str(), &found) != 0) {
    if (errno != ENOENT) fail_system("examine", path);
    if (at == parent_of(at)) return;
    at = parent_of(at);
  }
  if (S_ISLNK(found.st_mode) && !exists(at))
    fail<StorageError>("{} is a link that leads nowhere", printable(at, 1000));
}

}  // namespace

std::optional<FileVersion> look_for_file(const std::string& path) {
  const Storage& storage = storage_of(path);
  const Status found = storage.can().is_remote ? storage.look_for_file(path) : status(path);
  if (found.kind == Kind::kFile) {
    const bool has_time = found.tag.empty() && found.modified != 0;
    return FileVersion{found.size, has_time ? std::to_string(found.modified) : found.tag};
  }
  if (found.kind != Kind::kMissing) fail<StorageError>("{} is not a file", printable(path, 1000));
  if (!storage.can().is_remote) confirm_absence(path);
  return std::nullopt;
}

FileBytes open_found_file(const std::string& path, const FileVersion& version) {
  constexpr int64_t kLargestCopied = 8 << 10;
  const Storage& storage = storage_of(path);
  if (storage.can().is_remote || version.size > kLargestCopied)
    return {path, version.size, version.tag};
  return FileBytes(storage.get(path, version.size, 0, version.size));
}

}  // namespace shardsmith::io
