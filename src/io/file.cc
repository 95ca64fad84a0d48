#include "io/file.h"

#include <arrow/buffer.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#include "base/hash.h"
#include "base/heartbeat.h"
#include "io/file_bytes.h"
#include "io/store.h"
#include "io/system_error.h"

namespace shardsmith::io {
namespace {

constexpr size_t kWriteBufferBytes = 64 << 10;
constexpr int64_t kWriteBehindBytes = 8 << 20;

Descriptor open_descriptor(const std::string& path, int flags, std::string_view action) {
  while (true) {
    const int number = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
    if (number >= 0) return Descriptor(number);
    if (errno != EINTR) fail_system(action, path);
    heartbeat();
  }
}

struct stat status_of(const Descriptor& descriptor, const std::string& path) {
  struct stat status{};
  if (fstat(descriptor.get(), &status) != 0) fail_system("examine", path);
  return status;
}

Descriptor create_nameless() {
  const std::string path = temporary_path();
  Descriptor descriptor = open_descriptor(path, O_RDWR | O_CREAT | O_EXCL, "create");
  remove_file(path);
  return descriptor;
}

Descriptor create(const std::string& path) {
  if (is_url(path)) return create_nameless();
  // Unlinking first leaves alone whatever else the old name was linked to.
  if (unlink(path.c_str()) != 0 && errno != ENOENT) fail_system("replace", path);
  return open_descriptor(path, O_WRONLY | O_CREAT | O_EXCL, "create");
}

void write_all(const Descriptor& descriptor, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system("write", path);
    bytes.remove_prefix(count);
  }
}

// As much of an object as is fetched at once when it is read from start to end.
constexpr int64_t kLargestReadAhead = 32 << 20;

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

InputFile::InputFile(std::string path, Descriptor descriptor)
    : path_(std::move(path)),
      descriptor_(std::move(descriptor)),
      may_block_(!is_url(path_) && !S_ISREG(status_of(descriptor_, path_).st_mode)) {
  if (is_url(path_)) size_ = FileBytes(path_).size();
}

InputFile::InputFile(const std::string& path)
    : InputFile(path, is_url(path) ? Descriptor(-1) : open_descriptor(path, O_RDONLY, "open")) {}

InputFile InputFile::standard_input() {
  return {"standard input", Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0))};
}

size_t InputFile::read_object(std::span<char> buffer) {
  heartbeat();
  if (unread_.empty()) {
    // A look at the first bytes should not cost a long read.
    const int64_t wanted = std::max({std::ssize(buffer), 4 * fetched_, int64_t{64} << 10});
    const int64_t length = std::min({wanted, kLargestReadAhead, size_ - fetched_});
    ahead_ = FileBytes(path_, size_, "").read(fetched_, length);
    unread_ = std::string_view(*ahead_);
    fetched_ += length;
  }
  const size_t count = unread_.copy(buffer.data(), buffer.size());
  unread_.remove_prefix(count);
  return count;
}

size_t InputFile::read_some(std::span<char> buffer) {
  if (size_ >= 0) return read_object(buffer);
  while (true) {
    heartbeat();
    pollfd waiting{.fd = descriptor_.get(), .events = POLLIN, .revents = 0};
    if (may_block_ && poll(&waiting, 1, kHeartbeatInterval.count()) <= 0) continue;
    const ssize_t count = ::read(descriptor_.get(), buffer.data(), buffer.size());
    if (count >= 0) return count;
    if (errno != EINTR && !(may_block_ && errno == EAGAIN)) fail_system("read", path_);
  }
}

size_t InputFile::read(std::span<char> buffer) {
  size_t total = 0;
  while (total < buffer.size()) {
    const size_t count = read_some(buffer.subspan(total));
    if (count == 0) break;
    total += count;
  }
  return total;
}

OutputFile::OutputFile(std::string path, Sync sync)
    : path_(std::move(path)), descriptor_(create(path_)), sync_(is_url(path_) ? Sync::kNo : sync) {}

OutputFile::OutputFile(std::string path, Sync sync, std::string scratch)
    : OutputFile(is_url(path) ? path : std::move(scratch), sync) {
  if (!is_url(path)) target_ = std::move(path);
}

void OutputFile::write(std::string_view bytes) {
  size_ += std::ssize(bytes);
  if (buffer_.size() + bytes.size() > kWriteBufferBytes) {
    write_through(buffer_);
    buffer_.clear();
  }
  if (bytes.size() > kWriteBufferBytes) {
    write_through(bytes);
  } else {
    buffer_ += bytes;
  }
}

void OutputFile::write_through(std::string_view bytes) {
  write_all(descriptor_, bytes, path_);
  written_ += std::ssize(bytes);
  // Starting the write-back now keeps the disk busy while the rest is made. It is only a hint:
  // close() reports any failure. Whole multiples are sent, so that no page goes twice.
  const int64_t whole = written_ / kWriteBehindBytes * kWriteBehindBytes;
  if (sync_ == Sync::kYes && whole > sent_to_disk_) {
    sync_file_range(descriptor_.get(), sent_to_disk_, whole - sent_to_disk_, SYNC_FILE_RANGE_WRITE);
    sent_to_disk_ = whole;
  }
}

void OutputFile::rewrite_start(std::string_view bytes) {
  write_through(std::exchange(buffer_, {}));
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pwrite(descriptor_.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(done));
    if (count < 0 && errno != EINTR) fail_system("write", path_);
    done += std::max<ssize_t>(count, 0);
  }
}

// Not inlined, so that the power-loss test can tell its callers apart.
[[gnu::noinline]] void OutputFile::close() {
  write_through(buffer_);
  buffer_.clear();
  if (sync_ == Sync::kYes && fsync(descriptor_.get()) != 0) fail_system("sync", path_);
  if (is_url(path_)) store::put(path_, map_descriptor(descriptor_, size_, path_));
  if (::close(descriptor_.release()) != 0 && errno != EINTR) fail_system("close", path_);
  if (!target_.empty()) rename(path_, target_);
}

std::string read_file(const std::string& path) {
  InputFile file(path);
  std::string contents(4096, '\0');
  size_t size = file.read(contents);
  while (size == contents.size()) {
    contents.resize(2 * size);
    size += file.read(std::span(contents).subspan(size));
  }
  contents.resize(size);
  return contents;
}

std::string read_start(const std::string& path, size_t bytes) {
  std::string start(bytes, '\0');
  start.resize(InputFile(path).read(start));
  return start;
}

void read_in_blocks(const std::string& path, const std::function<void(std::string_view)>& take) {
  InputFile file(path);
  std::vector<char> buffer(256 << 10);
  while (const size_t count = file.read_some(buffer)) take({buffer.data(), count});
}

std::string checksum_file(const std::string& path) {
  Hasher hasher;
  read_in_blocks(path, [&](std::string_view block) { hasher.add(block); });
  return hasher.hex();
}

std::shared_ptr<arrow::Buffer> map_file(const std::string& path) {
  if (!is_url(path)) {
    const Descriptor file = open_descriptor(path, O_RDONLY | O_NONBLOCK, "open");
    return map_descriptor(file, status_of(file, path).st_size, path);
  }
  const FileBytes object(path, FileBytes(path).size(), "");
  if (object.size() <= kLargestReadAhead) return object.read(0, object.size());
  const Descriptor copy = create_nameless();
  for (int64_t at = 0; at < object.size(); at += kLargestReadAhead) {
    heartbeat();
    const auto part = object.read(at, std::min(kLargestReadAhead, object.size() - at));
    write_all(copy, std::string_view(*part), "a temporary copy of " + path);
  }
  return map_descriptor(copy, object.size(), path);
}

}  // namespace shardsmith::io
