#include "io/folder.h"

#include <arrow/buffer.h>
#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <random>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "base/heartbeat.h"
#include "io/store.h"
#include "io/system_error.h"

namespace shardsmith::io {
namespace {

bool names_nothing(int code) {
  return code == ENOENT || code == ENOTDIR || code == ENAMETOOLONG || code == ELOOP;
}

struct CloseFolder {
  void operator()(DIR* folder) const { closedir(folder); }
};

}  // namespace

std::string join(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.empty() && !name.empty() && path.back() != '/') path += '/';
  return path += name;
}

std::string parent_of(std::string_view path) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  const size_t slash = path.rfind('/');
  if (is_url(path) && slash < path.find("://") + 3) return std::string(path);
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string name_of(std::string_view path) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string canonical(const std::string& path) {
  if (is_url(path)) return Url(path).text();
  std::error_code error;
  auto result = std::filesystem::absolute(path, error);
  if (!error) result = std::filesystem::weakly_canonical(result, error);
  if (error) fail_system("resolve", path, error.value());
  return (result.has_filename() ? result : result.parent_path()).string();
}

Status status(const std::string& path) {
  if (path.find('\0') != std::string::npos) return {};
  if (is_url(path)) {
    const store::Object object = store::examine(path);
    return {object.kind, object.size};
  }
  struct stat found{};
  if (stat(path.c_str(), &found) != 0) {
    if (names_nothing(errno)) return {};
    fail_system("examine", path);
  }
  if (S_ISREG(found.st_mode)) {
    const auto modified = (uint64_t{1'000'000'000} * found.st_mtim.tv_sec) + found.st_mtim.tv_nsec;
    return {Kind::kFile, found.st_size, static_cast<int64_t>(modified)};
  }
  return {.kind = S_ISDIR(found.st_mode) ? Kind::kFolder : Kind::kOther};
}

std::vector<Entry> list(const std::string& folder) {
  if (is_url(folder)) {
    std::vector<Entry> entries;
    for (store::Object& object : store::list(folder))
      entries.push_back({std::move(object.name), object.kind});
    return entries;
  }
  const std::unique_ptr<DIR, CloseFolder> stream(opendir(folder.c_str()));
  if (!stream) {
    if (names_nothing(errno)) return {};
    fail_system("list", folder);
  }
  std::vector<Entry> entries;
  while (true) {
    heartbeat();
    errno = 0;
    const dirent* const entry = readdir(stream.get());
    if (entry == nullptr) break;
    const std::string name = entry->d_name;
    if (name == "." || name == "..") continue;
    entries.push_back(
        {name, entry->d_type == DT_REG ? Kind::kFile : status(join(folder, name)).kind});
  }
  if (errno != 0) fail_system("list", folder);
  std::ranges::sort(entries, {}, &Entry::name);
  return entries;
}

bool is_litter(std::string_view name) {
  return name.starts_with('.') ||
         is_one_of(name, {"__MACOSX", "__pycache__", "@eaDir", "_temporary", "_delta_log"});
}

void make_folders(const std::string& path) {
  if (is_url(path) || status(path).kind == Kind::kFolder) return;
  const std::string parent = parent_of(path);
  if (parent != path) make_folders(parent);
  if (mkdir(path.c_str(), 0777) == 0) return;
  const int code = errno;
  if (code != EEXIST || status(path).kind != Kind::kFolder) {
    fail_system("create the folder", path, code);
  }
}

void sync_way_to(const std::string& path, Sync sync) {
  if (sync == Sync::kNo || is_url(path)) return;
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
  if (sync == Sync::kNo || is_url(path)) return;
  const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // EINVAL comes from file systems that have nothing to sync for a folder.
  if (descriptor.get() < 0 || (fsync(descriptor.get()) != 0 && errno != EINVAL)) {
    fail_system("sync", path);
  }
}

void rename(const std::string& from, const std::string& to) {
  if (is_url(from)) return store::move(from, to);
  if (is_url(to)) {
    store::put(to, map_file(from));
    return remove_file(from);
  }
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_system("move a file to", to);
}

bool rename_if_absent(const std::string& from, const std::string& to) {
  if (is_url(to)) {
    if (exists(to)) return false;
    rename(from, to);
    return true;
  }
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // NFS lacks that flag, but its links are just as exclusive.
  if ((errno == EINVAL || errno == ENOSYS) && link(from.c_str(), to.c_str()) == 0) {
    remove_file(from);
    return true;
  }
  if (errno != EEXIST) fail_system("move a file to", to);
  return false;
}

void move_or_copy(const std::string& from, const std::string& to, Sync sync) {
  if (is_url(to)) return rename(from, to);
  if (std::rename(from.c_str(), to.c_str()) == 0) return;
  if (errno != EXDEV) fail_system("move a file to", to);
  OutputFile copy(to, sync, join(parent_of(to), ".shardsmith-" + name_of(to) + ".staged"));
  read_in_blocks(from, [&](std::string_view block) { copy.write(block); });
  copy.close();
}

void replace_file(const std::string& path, std::string_view contents, const std::string& scratch,
                  Sync sync) {
  if (is_url(path)) return store::put(path, std::make_shared<arrow::Buffer>(contents));
  OutputFile file(scratch, sync);
  file.write(contents);
  file.close();
  move_or_copy(scratch, path, sync);
  sync_path(parent_of(path), sync);
}

void remove_file(const std::string& path) {
  if (is_url(path)) return store::remove(path);
  if (unlink(path.c_str()) != 0 && errno != ENOENT) fail_system("remove", path);
}

void remove_folder_if_empty(const std::string& path) {
  if (!is_url(path)) rmdir(path.c_str());
}

std::string temporary_path() {
  std::random_device random;
  const char* const folder = std::getenv("TMPDIR");
  return join(folder != nullptr && *folder != '\0' ? folder : "/tmp",
              fmt::format("shardsmith-{:08x}{:08x}", random(), random()));
}

void remove_tree(const std::string& path) {
  if (is_url(path)) return store::remove_tree(path);
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) fail_system("remove", path, error.value());
}

}  // namespace shardsmith::io
