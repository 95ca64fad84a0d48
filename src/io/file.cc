#include "io/file.h"

#include <arrow/buffer.h>
#include <fcntl.h>
#include <unistd.h>

#include <vector>

#include "base/hash.h"
#include "base/heartbeat.h"
#include "io/folder.h"
#include "io/system_error.h"

namespace shardsmith::io {
namespace {

constexpr size_t kWriteBufferBytes = 64 << 10;
constexpr int64_t kWriteBehindBytes = 8 << 20;

Descriptor create(const std::string& path) {
  // Unlinking first leaves alone whatever else the old name was linked to.
  if (unlink(path.c_str()) != 0 && errno != ENOENT) fail_system("replace", path);
  return Descriptor::open(path, O_WRONLY | O_CREAT | O_EXCL);
}

// In a store, a file such as manifest.json may be replaced between two requests.
std::string of_one_version(const std::string& path,
                           const std::function<std::string(InputFile)>& read) {
  constexpr int kMostVersions = 4;
  for (int tries = 1;; ++tries) {
    try {
      return read(InputFile(path));
    } catch (const Changed&) {
      if (tries == kMostVersions) throw;
    }
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::open(const std::string& path, int flags) {
  while (true) {
    const int number = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
    if (number >= 0) return Descriptor(number);
    if (errno != EINTR) fail_system((flags & O_CREAT) != 0 ? "create" : "open", path);
    heartbeat();
  }
}

Descriptor Descriptor::nameless() { return nameless(temporary_path()); }

Descriptor Descriptor::nameless(const std::string& path) {
  Descriptor descriptor = open(path, O_RDWR | O_CREAT | O_EXCL);
  remove_file(path);
  return descriptor;
}

void Descriptor::write(std::string_view bytes, const std::string& path) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(number_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system("write", path);
    bytes.remove_prefix(count);
  }
}

void Descriptor::write_at(int64_t offset, std::string_view bytes, const std::string& path) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(number_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system("write", path);
    bytes.remove_prefix(count);
    offset += count;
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

OutputFile::OutputFile(std::string path, Sync sync, const std::string& scratch)
    : is_put_(!capabilities(path).renames),
      target_(std::move(path)),
      path_(is_put_ || scratch.empty() ? target_ : scratch),
      descriptor_(is_put_ ? Descriptor::nameless() : create(path_)),
      sync_(is_put_ ? Sync::kNo : sync) {}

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
  descriptor_.write(bytes, path_);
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
  descriptor_.write_at(0, bytes, path_);
}

// Not inlined, so that the power-loss test can tell its callers apart.
[[gnu::noinline]] void OutputFile::close() {
  write_through(buffer_);
  buffer_.clear();
  if (sync_ == Sync::kYes && fsync(descriptor_.get()) != 0) fail_system("sync", path_);
  if (is_put_) storage_of(path_).put(path_, map_descriptor(descriptor_, size_, path_));
  if (::close(descriptor_.release()) != 0 && errno != EINTR) fail_system("close", path_);
  if (path_ != target_) rename(path_, target_);
}

std::string read_file(const std::string& path) {
  return of_one_version(path, [](InputFile file) {
    std::string contents(4096, '\0');
    size_t size = file.read(contents);
    while (size == contents.size()) {
      contents.resize(2 * size);
      size += file.read(std::span(contents).subspan(size));
    }
    contents.resize(size);
    return contents;
  });
}

std::string read_start(const std::string& path, size_t bytes) {
  return of_one_version(path, [bytes](InputFile file) {
    std::string start(bytes, '\0');
    start.resize(file.read(start));
    return start;
  });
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

}  // namespace shardsmith::io
