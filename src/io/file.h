#pragma once

// Open files. Every failure is a StorageError that names the path.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "io/storage.h"

namespace shardsmith::io {

/// Whether writes are forced to the disk before anything depends on them.
enum class Sync : bool { kNo, kYes };

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  /// With open(2)'s flags. A file that it creates has the mode 0666, less the umask.
  static Descriptor open(const std::string& path, int flags);
  /// A temporary file, which ends with its last descriptor or map.
  static Descriptor nameless();
  /// The same, on the disk of this new name, which it has for a moment.
  static Descriptor nameless(const std::string& path);

  /// All of them. `path` is for messages.
  void write(std::string_view bytes, const std::string& path) const;
  void write_at(int64_t offset, std::string_view bytes, const std::string& path) const;
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

class InputFile {
 public:
  explicit InputFile(const std::string& path) : stream_(storage_of(path).stream(path)) {}
  static InputFile standard_input();

  /// Reads what is at hand, and returns zero only at the end. Heartbeats go on while a pipe waits.
  size_t read_some(std::span<char> buffer) { return stream_->read_some(buffer); }
  /// Fills the buffer, unless the file ends first.
  size_t read(std::span<char> buffer);
  std::unique_ptr<ByteStream> release() && { return std::move(stream_); }

 private:
  explicit InputFile(std::unique_ptr<ByteStream> stream) : stream_(std::move(stream)) {}

  std::unique_ptr<ByteStream> stream_;
};

/// A new file, replacing any of that name. It is complete only after close().
class OutputFile {
 public:
  /// With `scratch` it writes that, and close() renames it to `path`.
  OutputFile(std::string path, Sync sync, const std::string& scratch = "");

  void write(std::string_view bytes);
  /// Replaces the first bytes that were written.
  void rewrite_start(std::string_view bytes);
  int64_t size() const { return size_; }
  /// With Sync::kYes, returns once the contents are on the disk. The name is not: sync the folder.
  void close();

 private:
  void write_through(std::string_view bytes);

  /// Where the storage cannot rename, the bytes wait in a nameless file until they are put whole.
  bool is_put_;
  std::string target_;
  /// Its name until it is closed.
  std::string path_;
  Descriptor descriptor_;
  Sync sync_;
  std::string buffer_;
  int64_t size_ = 0;
  int64_t written_ = 0;
  int64_t sent_to_disk_ = 0;
};

/// Always inlined, so that the power-loss test can tell its callers apart.
[[gnu::always_inline]] inline void write_file(const std::string& path, std::string_view contents,
                                              Sync sync) {
  OutputFile file(path, sync);
  file.write(contents);
  file.close();
}

std::string read_file(const std::string& path);
/// In one read, of a local file whose size is known.
std::shared_ptr<arrow::Buffer> read_local_file(const std::string& path, int64_t size);
/// Its first bytes, or all if it has no more.
std::string read_start(const std::string& path, size_t bytes);
void read_in_blocks(const std::string& path, const std::function<void(std::string_view)>& take);

/// The file's checksum, with heartbeats as it is read.
std::string checksum_file(const std::string& path);

/// The whole file as a read-only memory map, which holds no descriptor. Where the storage
/// has no maps, it is fetched into memory or, past 32 MiB, into a nameless temporary file.
inline std::shared_ptr<arrow::Buffer> map_file(const std::string& path) {
  return storage_of(path).map_file(path);
}
std::shared_ptr<arrow::Buffer> map_descriptor(const Descriptor& descriptor, int64_t size,
                                              const std::string& path);

/// Zeros that take memory only where they are written.
std::shared_ptr<arrow::Buffer> reserve_memory(int64_t bytes);

}  // namespace shardsmith::io
