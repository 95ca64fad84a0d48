#include "io/folder.h"

#include <arrow/buffer.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <random>

#include "io/environment.h"
#include "io/system_error.h"

namespace shardsmith::io {
namespace {

void match(const std::string& base, std::string_view pattern, std::vector<std::string>& found) {
  if (pattern.empty()) {
    if (exists(base)) found.push_back(base);
    return;
  }
  const size_t slash = std::min(pattern.find('/'), pattern.size());
  const std::string part(pattern.substr(0, slash));
  const std::string_view rest = pattern.substr(std::min(slash + 1, pattern.size()));
  // A folder that is really called "run[1]" is not a pattern.
  if (part.find_first_of("*?[") == std::string::npos || exists(join(base, part))) {
    match(join(base, part), rest, found);
    return;
  }
  const bool any_depth = part == "**";
  if (any_depth && !rest.empty()) match(base, rest, found);
  for (const Entry& entry : list(base.empty() ? "." : base)) {
    if (fnmatch(part.c_str(), entry.name.c_str(), FNM_PERIOD) != 0) continue;
    const std::string path = join(base, entry.name);
    if (any_depth && entry.kind == Kind::kFolder) {
      if (!std::filesystem::is_symlink(path)) match(path, pattern, found);
    } else if (!any_depth || rest.empty()) {
      match(path, rest, found);
    }
  }
}

bool rename_if_absent(const std::string& from, const std::string& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // NFS lacks that flag, but its links are just as exclusive.
  if ((errno == EINVAL || errno == ENOSYS) && link(from.c_str(), to.c_str()) == 0) {
    remove_file(from);
    return true;
  }
  if (errno != EEXIST) fail_system("move a file to", to);
  return false;
}

}  // namespace

std::string join(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.empty() && !name.empty() && path.back() != '/') path += '/';
  return path += name;
}

std::string parent_of(std::string_view path) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max(slash, root_of(path).size())));
}

std::string name_of(std::string_view path) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  return std::string(path.substr(path.rfind('/') + 1));
}

Status status(const std::string& path) {
  return path.find('\0') == std::string::npos ? storage_of(path).status(path) : Status();
}

bool is_seen(const std::string& path) {
  try {
    return exists(path);
  } catch (const Denied&) {
    return false;
  }
}

bool is_file(const std::string& path) {
  try {
    return storage_of(path).look_for_file(path).kind == Kind::kFile;
  } catch (const Denied&) {
    return false;
  }
}

std::vector<Entry> list(const std::string& folder) {
  std::vector<Entry> entries = storage_of(folder).list(folder);
  std::ranges::sort(entries, {}, &Entry::name);
  return entries;
}

bool is_litter(std::string_view name) {
  return name.starts_with('.') ||
         is_one_of(name, {"__MACOSX", "__pycache__", "@eaDir", "_temporary", "_delta_log"});
}

std::vector<std::string> glob(const std::string& pattern) {
  std::vector<std::string> found;
  const std::string root(root_of(pattern));
  match(root, std::string_view(pattern).substr(root.size()), found);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

void sync_way_to(const std::string& path, Sync sync) {
  if (sync == Sync::kNo || !capabilities(path).renames) return;
  const auto device_of = [](const std::string& folder) {
    struct stat found{};
    return stat(folder.c_str(), &found) == 0 ? found.st_dev : 0;
  };
  // No folder was made in one that may not be changed, nor above it, nor above a mount.
  for (std::string at = canonical(path); at != "/"; at = parent_of(at)) {
    const std::string above = parent_of(at);
    if (access(above.c_str(), R_OK | W_OK) != 0 || device_of(above) != device_of(at)) return;
    sync_path(above, sync);
  }
}

// Not inlined, so that the power-loss test can tell its callers apart.
[[gnu::noinline]] void sync_path(const std::string& path, Sync sync) {
  if (sync == Sync::kNo || !capabilities(path).renames) return;
  const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // EINVAL comes from file systems that have nothing to sync for a folder.
  if (descriptor.get() < 0 || (fsync(descriptor.get()) != 0 && errno != EINVAL)) {
    fail_system("sync", path);
  }
}

void rename(const std::string& from, const std::string& to) {
  if (!storage_of(to).rename(from, to)) fail_system("move a file to", to, EXDEV);
}

void move_or_copy(const std::string& from, const std::string& to, Sync sync) {
  if (storage_of(to).rename(from, to)) return;
  OutputFile copy(to, sync, join(parent_of(to), ".shardsmith-" + name_of(to) + ".staged"));
  read_in_blocks(from, [&](std::string_view block) { copy.write(block); });
  copy.close();
}

void replace_file(const std::string& path, std::string_view contents, const std::string& scratch,
                  Sync sync) {
  const Storage& storage = storage_of(path);
  if (!storage.can().renames) return storage.put(path, std::make_shared<arrow::Buffer>(contents));
  write_file(scratch, contents, sync);
  move_or_copy(scratch, path, sync);
  sync_path(parent_of(path), sync);
}

// Not inlined, so that the power-loss test can tell its callers apart.
[[gnu::noinline]] bool create_if_absent(const std::string& path, std::string_view contents,
                                        const std::string& scratch, Sync sync) {
  const Storage& storage = storage_of(path);
  if (!storage.can().renames)
    return storage.put_if_absent(path, std::make_shared<arrow::Buffer>(contents));
  write_file(scratch, contents, sync);
  sync_path(parent_of(scratch), sync);
  return rename_if_absent(scratch, path);
}

std::string temporary_path() {
  std::random_device random;
  const std::string folder = environment({"TMPDIR"});
  return join(folder.empty() ? "/tmp" : folder,
              fmt::format("shardsmith-{:08x}{:08x}", random(), random()));
}

std::string scratch_path_for(const std::string& folder) {
  const std::string local = temporary_path();
  return capabilities(folder).renames ? join(folder, name_of(local) + ".staged") : local;
}

}  // namespace shardsmith::io
