#include "formats/retired_files.h"

#include "base/fail.h"
#include "base/hash.h"
#include "columns/blobs.h"
#include "io/folder.h"

namespace shardsmith {

// Other tools' globs look inside dot-folders, so it loses its extension.
std::string retired_path(std::string_view path, std::string_view checksum) {
  // Anything may stand in a damaged manifest.
  const std::string safe = io::name_of(checksum.substr(0, 32));
  return fmt::format("{}/{}-{:016x}.retired", kRetiredFolder, safe, hash64(path));
}

io::FileBytes open_maybe_retired(const std::string& path) {
  const size_t start = std::min(path.rfind("blobs/"), path.size());
  const std::string checksum = checksum_of_blob(path.substr(start));
  if (checksum.empty()) return io::FileBytes(path);
  const std::string retired = path.substr(0, start) + retired_path(path.substr(start), checksum);
  try {
    io::FileBytes file(path);
    file.expect_move(retired);
    return file;
  } catch (const NotFoundError&) {
    if (!io::exists(retired)) throw;
  }
  return io::FileBytes(retired);
}

}  // namespace shardsmith
