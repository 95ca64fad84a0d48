#include "formats/retired_files.h"

#include "base/fail.h"
#include "base/hash.h"
#include "columns/blobs.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

// Where a commit moves .shardsmith/pack-N/CHECKSUM.b2nd.staged. Empty for any other path.
std::string place_of_staged_blob(std::string_view path) {
  constexpr std::string_view kEnding = ".staged";
  const size_t work = path.rfind(".shardsmith/pack-");
  if (work == std::string_view::npos || !path.ends_with(kEnding)) return "";
  const std::string name = io::name_of(path.substr(0, path.size() - kEnding.size()));
  const std::string blob = fmt::format("blobs/{}/{}", name.substr(0, 2), name);
  return checksum_of_blob(blob).empty() ? "" : std::string(path.substr(0, work)) + blob;
}

}  // namespace

// Other tools' globs look inside dot-folders, so it loses its extension.
std::string retired_path(std::string_view path, std::string_view checksum) {
  // Anything may stand in a damaged manifest.
  const std::string safe = io::name_of(checksum.substr(0, 32));
  return fmt::format("{}/{}-{:016x}.retired", kRetiredFolder, safe, hash64(path));
}

io::FileBytes open_maybe_retired(const std::string& path) {
  if (const std::string own = place_of_staged_blob(path); !own.empty()) {
    try {
      io::FileBytes file(path);
      file.expect_move(own);
      return file;
    } catch (const NotFoundError&) {
      return open_maybe_retired(own);
    }
  }
  const size_t start = std::min(path.rfind("blobs/"), path.size());
  const std::string checksum = checksum_of_blob(path.substr(start));
  if (checksum.empty()) return io::FileBytes(path);
  const std::string retired = path.substr(0, start) + retired_path(path.substr(start), checksum);
  try {
    io::FileBytes file(path);
    file.expect_move(retired);
    return file;
  } catch (const NotFoundError&) {
    if (!io::is_file(retired)) throw;
  } catch (const io::Denied&) {
    if (!io::is_file(retired)) throw;
  }
  return io::FileBytes(retired);
}

}  // namespace shardsmith
