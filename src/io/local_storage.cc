// The operating system's own files.

#include <arrow/buffer.h>
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "base/arrow_status.h"
#include "base/heartbeat.h"
#include "io/environment.h"
#include "io/folder.h"
#include "io/system_error.h"

namespace shardsmith::io {
namespace {

bool names_nothing(int code) {
  return code == ENOENT || code == ENOTDIR || code == ENAMETOOLONG || code == ELOOP;
}

struct stat status_of(const Descriptor& descriptor, const std::string& path) {
  struct stat status{};
  if (fstat(descriptor.get(), &status) != 0) fail_system("examine", path);
  return status;
}

Status file_status(const struct stat& found) {
  const auto modified = (uint64_t{1'000'000'000} * found.st_mtim.tv_sec) + found.st_mtim.tv_nsec;
  return {Kind::kFile, found.st_size, static_cast<int64_t>(modified)};
}

[[noreturn]] void fail_changed(const std::string& path) {
  fail<StorageError>("{} was cut short or changed after it was opened. Open it again.",
                     printable(path, 1000));
}

std::shared_ptr<arrow::Buffer> read_range(const Descriptor& file, ByteRange range,
                                          const std::string& path) {
  std::shared_ptr<arrow::Buffer> bytes = unwrap(arrow::AllocateBuffer(range.length));
  for (int64_t done = 0; done < range.length; heartbeat()) {
    const ssize_t count =
        pread(file.get(), bytes->mutable_data() + done, range.length - done, range.offset + done);
    if (count == 0) fail_changed(path);
    if (count < 0 && errno != EINTR) fail_system("read", path);
    done += std::max<ssize_t>(count, 0);
  }
  return bytes;
}

class DescriptorStream : public ByteStream {
 public:
  DescriptorStream(std::string path, Descriptor descriptor)
      : path_(std::move(path)),
        descriptor_(std::move(descriptor)),
        may_block_(!S_ISREG(status_of(descriptor_, path_).st_mode)) {}

  size_t read_some(std::span<char> buffer) override {
    while (true) {
      heartbeat();
      pollfd waiting{.fd = descriptor_.get(), .events = POLLIN, .revents = 0};
      if (may_block_ && poll(&waiting, 1, kHeartbeatInterval.count()) <= 0) continue;
      if (const ssize_t count = ::read(descriptor_.get(), buffer.data(), buffer.size());
          count >= 0) {
        position_ += count;
        return count;
      }
      if (errno != EINTR && !(may_block_ && errno == EAGAIN)) fail_system("read", path_);
    }
  }

  int64_t file_position() const override { return position_; }

 private:
  std::string path_;
  Descriptor descriptor_;
  bool may_block_;
  int64_t position_ = 0;
};

class LocalStorage : public Storage {
 public:
  explicit LocalStorage(bool maps)
      : Storage({.maps = maps,
                 .renames = true,
                 .locks = true,
                 .is_remote = false,
                 .requests_in_flight = maps ? 1 : 32,
                 .largest_gap = 4 << 10}) {}

  std::string_view root_of(std::string_view path) const override {
    return path.starts_with('/') ? "/" : "";
  }

  std::string canonical(const std::string& path) const override {
    std::error_code error;
    auto result = std::filesystem::absolute(path, error);
    if (!error) result = std::filesystem::weakly_canonical(result, error);
    if (error) fail_system("resolve", path, error.value());
    return (result.has_filename() ? result : result.parent_path()).string();
  }

  Status status(const std::string& path) const override {
    struct stat found{};
    if (stat(path.c_str(), &found) != 0) {
      if (names_nothing(errno)) return {};
      fail_system("examine", path);
    }
    if (!S_ISREG(found.st_mode)) return {S_ISDIR(found.st_mode) ? Kind::kFolder : Kind::kOther};
    return file_status(found);
  }

  std::vector<Entry> list(const std::string& folder) const override {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    if (!listing) {
      if (names_nothing(errno)) return {};
      fail_system("list", folder);
    }
    std::vector<Entry> entries;
    while (true) {
      heartbeat();
      errno = 0;
      const dirent* const entry = readdir(listing.get());
      if (entry == nullptr) break;
      const std::string name = entry->d_name;
      if (name == "." || name == "..") continue;
      entries.push_back(
          {name, entry->d_type == DT_REG ? Kind::kFile : status(join(folder, name)).kind});
    }
    if (errno != 0) fail_system("list", folder);
    return entries;
  }

  // No descriptor is kept between reads, since a dataset may have more shards than a process may
  // have files open. So the name may have come to mean another file.
  std::vector<std::shared_ptr<arrow::Buffer>> get_all(
      const std::string& path, const Status& known,
      std::span<const ByteRange> ranges) const override {
    const Descriptor file = Descriptor::open(path, O_RDONLY | O_NONBLOCK);
    const Status found = file_status(status_of(file, path));
    if (found.size != known.size || found.modified != known.modified) fail_changed(path);
    for (const auto [offset, length] : ranges.subspan(ranges.empty() ? 0 : 1)) {
      posix_fadvise(file.get(), offset, length, POSIX_FADV_WILLNEED);
    }
    std::vector<std::shared_ptr<arrow::Buffer>> answers;
    answers.reserve(ranges.size());
    for (const ByteRange& range : ranges) answers.push_back(read_range(file, range, path));
    return answers;
  }

  std::unique_ptr<ByteStream> stream(const std::string& path) const override {
    return std::make_unique<DescriptorStream>(path, Descriptor::open(path, O_RDONLY));
  }

  std::shared_ptr<arrow::Buffer> map_file(const std::string& path) const override {
    if (!can().maps) return Storage::map_file(path);
    const Descriptor file = Descriptor::open(path, O_RDONLY | O_NONBLOCK);
    return map_descriptor(file, status_of(file, path).st_size, path);
  }

  bool rename(const std::string& from, const std::string& to) const override {
    if (std::rename(from.c_str(), to.c_str()) == 0) return true;
    if (errno != EXDEV) fail_system("move a file to", to);
    return false;
  }

  void make_folders(const std::string& path) const override {
    if (status(path).kind == Kind::kFolder) return;
    if (const std::string parent = parent_of(path); parent != path) make_folders(parent);
    if (mkdir(path.c_str(), 0777) == 0) return;
    const int code = errno;
    if (code != EEXIST || status(path).kind != Kind::kFolder) {
      fail_system("create the folder", path, code);
    }
  }

  void remove_folder_if_empty(const std::string& path) const override { rmdir(path.c_str()); }

  void remove_file(const std::string& path) const override {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) fail_system("remove", path);
  }

  void remove_tree(const std::string& path) const override {
    std::error_code error;
    std::filesystem::remove_all(path, error);
    if (error) fail_system("remove", path, error.value());
  }
};

bool may_map() {
  const std::string value = environment({"SHARDSMITH_MMAP"});
  if (!is_one_of(value, {"", "0", "1"})) {
    fail<UsageError>("SHARDSMITH_MMAP is 0 or 1, not '{}'", printable(value));
  }
  return value != "0";
}

}  // namespace

const Storage& local_storage() {
  // Never destroyed, since other threads may still read as the program exits.
  static const Storage* const storage = new LocalStorage(may_map());
  return *storage;
}

std::shared_ptr<arrow::Buffer> read_local_file(const std::string& path, int64_t size) {
  return read_range(Descriptor::open(path, O_RDONLY | O_NONBLOCK), {0, size}, path);
}

InputFile InputFile::standard_input() {
  return InputFile(std::make_unique<DescriptorStream>(
      "standard input", Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0))));
}

}  // namespace shardsmith::io
