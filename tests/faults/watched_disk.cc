// Preloaded into a test's process, this shows it every call that changes the files in one folder,
// and lets it fail them. It lies just below src/io, so it sees libhdf5's and Arrow's writes too.

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdint>
#include <string>

// Returns 0 to let the call happen, an errno to fail it, or kShort to write just half. `site` tells
// apart the places in the code that make calls.
using Watcher = int (*)(const char* call, const char* path, const char* target, uint64_t site);

namespace {

constexpr int kShort = -1;

std::atomic<Watcher> watcher;
std::array<char, PATH_MAX> watched_folder;
thread_local bool is_in_watcher = false;

template <typename Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

std::string path_of(int descriptor) {
  std::array<char, PATH_MAX> path{};
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  return readlink(link.c_str(), path.data(), path.size() - 1) > 0 ? path.data() : "";
}

std::string path_of(int folder, const char* name) {
  if (name[0] == '/') return name;
  std::array<char, PATH_MAX> working{};
  const bool from_working = folder == AT_FDCWD && getcwd(working.data(), PATH_MAX) != nullptr;
  return (from_working ? working.data() : path_of(folder)) + "/" + name;
}

bool is_watching() { return watcher != nullptr && !is_in_watcher; }

[[gnu::noinline]] int ask(const char* call, const std::string& path, const std::string& target) {
  if (!path.starts_with(watched_folder.data())) return 0;
  is_in_watcher = true;
  // Past this function and the call: its caller in src/io, and that one's caller.
  std::array<void*, 4> frames{};
  backtrace(frames.data(), frames.size());
  const auto site =
      (reinterpret_cast<uintptr_t>(frames[2]) * 31) + reinterpret_cast<uintptr_t>(frames[3]);
  const Watcher current = watcher;
  const int answer = current != nullptr ? current(call, path.c_str(), target.c_str(), site) : 0;
  is_in_watcher = false;
  if (answer > 0) errno = answer;
  return answer;
}

[[gnu::always_inline]] inline bool fails(const char* call, int folder, const char* name,
                                         const char* target = nullptr) {
  return is_watching() && ask(call, name != nullptr ? path_of(folder, name) : path_of(folder),
                              target != nullptr ? path_of(AT_FDCWD, target) : "") > 0;
}

// Returns false if the write is to fail.
bool may_write(int descriptor, size_t& size) {
  const int answer = is_watching() ? ask("write", path_of(descriptor), "") : 0;
  if (answer == kShort) size = (size + 1) / 2;
  return answer <= 0;
}

int open_file(const char* path, int flags, mode_t mode) {
  if ((flags & O_CREAT) != 0 && fails("create", AT_FDCWD, path)) return -1;
  return openat(AT_FDCWD, path, flags, mode);
}

}  // namespace

// The names and parameters are the C library's.
// NOLINTBEGIN(readability-*, cert-dcl50-cpp, modernize-avoid-variadic-functions)
#pragma GCC visibility push(default)
extern "C" {

void watch(const char* folder, Watcher function) {
  watched_folder[std::string_view(folder).copy(watched_folder.data(), PATH_MAX - 1)] = '\0';
  watcher = function;
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return open_file(path, flags, mode);
}
[[gnu::alias("open")]] int open64(const char* path, int flags, ...);

ssize_t write(int descriptor, const void* bytes, size_t size) {
  return may_write(descriptor, size) ? real<decltype(write)>("write")(descriptor, bytes, size) : -1;
}

ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t at) {
  if (!may_write(descriptor, size)) return -1;
  return real<decltype(pwrite)>("pwrite")(descriptor, bytes, size, at);
}
[[gnu::alias("pwrite")]] ssize_t pwrite64(int descriptor, const void* bytes, size_t size, off_t at);

int ftruncate(int descriptor, off_t size) noexcept {
  if (fails("truncate", descriptor, nullptr)) return -1;
  return real<decltype(ftruncate)>("ftruncate")(descriptor, size);
}
[[gnu::alias("ftruncate")]] int ftruncate64(int descriptor, off_t size) noexcept;

// The test's model of the disk does the syncing.
int fsync(int descriptor) { return fails("sync", descriptor, nullptr) ? -1 : 0; }

int mkdir(const char* path, mode_t mode) noexcept {
  return fails("mkdir", AT_FDCWD, path) ? -1 : real<decltype(mkdir)>("mkdir")(path, mode);
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to,
              unsigned flags) noexcept {
  if (fails("rename", from_folder, from, to)) return -1;
  return real<decltype(renameat2)>("renameat2")(from_folder, from, to_folder, to, flags);
}

int rename(const char* from, const char* to) noexcept {
  return fails("rename", AT_FDCWD, from, to) ? -1 : real<decltype(rename)>("rename")(from, to);
}

int unlinkat(int folder, const char* name, int flags) noexcept {
  if (faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 && fails("remove", folder, name)) {
    return -1;
  }
  return real<decltype(unlinkat)>("unlinkat")(folder, name, flags);
}

int unlink(const char* path) noexcept { return unlinkat(AT_FDCWD, path, 0); }
int rmdir(const char* path) noexcept { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
int remove(const char* path) noexcept {
  return access((std::string(path) + "/.").c_str(), F_OK) == 0 ? rmdir(path) : unlink(path);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-*, cert-dcl50-cpp, modernize-avoid-variadic-functions)
