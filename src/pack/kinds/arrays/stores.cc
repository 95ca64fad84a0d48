#include "base/shape.h"
#include "base/thread_pool.h"
#include "dataset/discovery/other_formats.h"
#include "io/folder_walk.h"
#include "pack/kinds/arrays/arrays.h"
#include "pack/sources/sources.h"

namespace shardsmith {

std::vector<std::string> zarr_stores_in(const DataFolder& folder) {
  std::vector<std::string> stores;
  for (const auto& [name, format] : folder.stores()) {
    if (format == kZarrStore && folder.is_in_config(name)) stores.push_back(name);
  }
  return stores;
}

// The metadata, every file's name and size, and the ends of some files.
int64_t add_store_to_digest(const std::string& store, const std::string& name, Hasher& digest) {
  constexpr int64_t kSampledFiles = 32;
  constexpr int64_t kEndBytes = 32 << 10;
  const std::string folder =
      io::join(store, name.substr(std::min(name.find_first_not_of('/'), name.size())));
  for (const char* document : {"zarr.json", ".zarray", ".zattrs"}) {
    const std::string path = io::join(folder, document);
    if (io::status(path).kind == io::Kind::kFile) add_to_digest(path, digest);
  }
  std::vector<std::string> files;
  io::FolderWalk walk(folder, "", [](const auto&, auto) { return true; });
  while (std::optional<io::Entry> file = walk.next()) {
    if (file->kind == io::Kind::kFile) files.push_back(std::move(file->name));
  }
  std::vector<int64_t> sizes(files.size());
  parallel_for(files.size(), {io::capabilities(folder).requests_in_flight, Threads::kBlockingIo},
               [&](size_t i) { sizes[i] = io::status(io::join(folder, files[i])).size; });
  int64_t bytes = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    digest.add_item(files[i]);
    digest.add_number(sizes[i]);
    if (i % divide_up(std::ssize(files), kSampledFiles) == 0)
      add_to_digest(io::join(folder, files[i]), digest, kEndBytes);
    bytes += sizes[i];
  }
  return bytes;
}

}  // namespace shardsmith
