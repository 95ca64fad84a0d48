#pragma once

// Where files lie. A path's scheme chooses its storage, from the table in storage.cc. Other layers
// use the functions of file.h and folder.h, and ask capabilities() where the difference matters.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardsmith/error.h"

namespace arrow {
class Buffer;
}

namespace shardsmith::io {

using Buffers = std::vector<std::shared_ptr<arrow::Buffer>>;

/// A server has refused the right to something, or a listing that it does not have. To one who may
/// not list a bucket, S3 says that of every key that it lacks.
class Denied : public StorageError {
 public:
  using StorageError::StorageError;
};

/// A remote file is not what it was when it was opened.
class Changed : public StorageError {
 public:
  using StorageError::StorageError;
};

struct Capabilities {
  /// Files are read through memory maps. If not, ranges of them are fetched.
  bool maps = false;
  /// It has folders, and a file is written in place, synced and renamed. If not, it is put whole.
  bool renames = false;
  /// It has flock. If not, a lease stands in.
  bool locks = false;
  /// Each look at a file is a request. If not, its paths are the operating system's.
  bool is_remote = true;
  /// If not, list() throws Denied, and status() may not know a folder.
  bool lists = true;
  /// A path names its own server, so one that is merely found in somebody's data is not followed.
  bool is_any_host = false;
  /// How many reads are worth having under way, apart from the number of cores.
  int requests_in_flight = 1;
  /// A gap this small takes less time to fetch than a request takes to make.
  int64_t largest_gap = 64 << 10;
};

struct ByteRange {
  int64_t offset;
  int64_t length;
};

enum class Kind : uint8_t { kMissing, kFile, kFolder, kOther };

struct Status {
  Kind kind = Kind::kMissing;
  int64_t size = 0;
  /// Of a file, in nanoseconds by the storage's clock.
  int64_t modified = 0;
  /// Of a remote file, such as its ETag. It changes with the contents.
  std::string tag;
};

struct Entry {
  std::string name;
  Kind kind;
};

/// Bytes that can be read once, in order.
class ByteStream {
 public:
  virtual ~ByteStream() = default;
  /// Returns zero only at the end.
  virtual size_t read_some(std::span<char> buffer) = 0;
  /// How many bytes of the underlying file the bytes returned so far stand for.
  virtual int64_t file_position() const = 0;
};

/// Thread-safe. The methods mean what the functions of their names do. The defaults are those of a
/// remote, read-only storage, which has only to give status, list and get_all.
class Storage {
 public:
  explicit Storage(Capabilities can) : can_(can) {}
  virtual ~Storage() = default;
  const Capabilities& can() const { return can_; }

  virtual void check_location(std::string_view /*path*/) const {}
  virtual std::string_view root_of(std::string_view path) const;
  virtual std::string canonical(const std::string& path) const;

  virtual std::string pinned(const std::string& path) const { return path; }

  virtual Status status(const std::string& path) const = 0;
  /// The same, but it need not know a folder, and so takes no listing.
  virtual Status look_for_file(const std::string& path) const { return status(path); }
  /// In any order.
  virtual std::vector<Entry> list(const std::string& folder) const = 0;
  /// A request for each range, many at a time. `known` is what the file was when it was opened.
  virtual Buffers get_all(const std::string& path, const Status& known,
                          std::span<const ByteRange> ranges) const = 0;
  virtual std::unique_ptr<ByteStream> stream(const std::string& path) const;
  virtual std::shared_ptr<arrow::Buffer> map_file(const std::string& path) const;

  /// Where it cannot rename. The file appears whole or not at all, and is durable on return.
  virtual void put(const std::string& path, const std::shared_ptr<arrow::Buffer>& contents) const;
  /// Returns false, and changes nothing, if the file exists. Unless the store can tell that as it
  /// writes, only a lock keeps two writers apart.
  virtual bool put_if_absent(const std::string& path,
                             const std::shared_ptr<arrow::Buffer>& contents) const;
  /// `to` is its own. Returns false if `from` lies on another disk, and has to be copied.
  virtual bool rename(const std::string& from, const std::string& to) const;
  virtual void make_folders(const std::string& /*path*/) const {}
  virtual void remove_folder_if_empty(const std::string& /*path*/) const {}
  virtual void remove_file(const std::string& path) const;
  virtual void remove_tree(const std::string& path) const { remove_file(path); }

 private:
  Capabilities can_;
};

/// With SHARDSMITH_MMAP=0, it maps no file.
const Storage& local_storage();
const Storage& s3_storage();
/// Other object stores, through Arrow.
const Storage& object_storage();
const Storage& web_storage();
const Storage& hub_storage();

/// Local, unless the path starts with a scheme of the table.
const Storage& storage_of(std::string_view path);
inline const Capabilities& capabilities(std::string_view path) { return storage_of(path).can(); }

/// Throws UsageError for a URL of another kind, and for one with a secret, which it does not show.
void check_location(std::string_view path);

/// The path of the same files for ever, even if a branch moves on. Most paths are that already.
inline std::string pinned(const std::string& path) { return storage_of(path).pinned(path); }
std::vector<std::string> pinned(std::span<const std::string> paths);

/// "/", or a URL's scheme and host. A relative path has none.
inline std::string_view root_of(std::string_view path) { return storage_of(path).root_of(path); }
inline bool is_absolute(std::string_view path) { return !root_of(path).empty(); }

}  // namespace shardsmith::io
