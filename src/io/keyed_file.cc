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
  // A name with a NUL is missing, as it is for status().
  const Status found =
      path.find('\0') == std::string::npos ? storage.look_for_file(path) : Status();
  if (found.kind == Kind::kFile) return FileVersion{found};
  if (found.kind != Kind::kMissing) fail<StorageError>("{} is not a file", printable(path, 1000));
  if (!storage.can().is_remote) confirm_absence(path);
  return std::nullopt;
}

FileBytes open_found_file(const std::string& path, const FileVersion& version) {
  constexpr int64_t kLargestCopied = 8 << 10;
  if (capabilities(path).is_remote || version.size > kLargestCopied) return {path, version};
  return FileBytes(read_local_file(path, version.size));
}

}  // namespace shardsmith::io
