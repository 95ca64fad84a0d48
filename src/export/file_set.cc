#include "io/replacement.h"
#include "shardsmith/detail/engine_parts.h"

namespace shardsmith {

void replace_file_set(const std::string& folder, const std::string& index_name,
                      const std::function<FileSet(const std::string&)>& write) {
  io::make_folders(folder);
  // It is never published whole. It gives a locked folder that is cleared even after a crash.
  const io::Replacement scratch(io::join(folder, ".files"), io::Sync::kYes, io::Kind::kFolder);
  io::make_folders(scratch.staged());
  const FileSet files = write(scratch.staged());
  const auto staged = [&](size_t i) {
    return io::join(scratch.staged(), std::to_string(i) + ".staged");
  };
  for (size_t i = 0; i < files.names.size(); ++i) io::sync_path(staged(i), io::Sync::kYes);

  const std::string index = io::join(folder, index_name);
  io::remove_file(index);
  io::sync_path(folder, io::Sync::kYes);
  for (size_t i = 0; i < files.names.size(); ++i)
    io::rename(staged(i), io::join(folder, files.names[i]));
  for (const std::string& name : files.stale) io::remove_file(io::join(folder, name));
  io::sync_path(folder, io::Sync::kYes);
  io::replace_file(index, files.index, staged(files.names.size()), io::Sync::kYes);
}

}  // namespace shardsmith
