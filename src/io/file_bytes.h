#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/storage.h"

namespace shardsmith::io {

/// A file that is read at random: a memory map, or else only the ranges asked for are
/// fetched. Copies are cheap, and it is thread-safe. A range outside it is a DataError.
class FileBytes {
 public:
  explicit FileBytes(std::shared_ptr<arrow::Buffer> contents);
  explicit FileBytes(const std::string& path);
  /// Of a remote file, any read throws Changed unless it is still that.
  FileBytes(const std::string& path, Status known);
  /// Saves a request. `version` tells an object's contents from any others that its URL has had.
  FileBytes(const std::string& path, int64_t size, std::string version);

  /// If ranges are fetched, they are also looked for at this path, which the file may be moved to.
  void expect_move(std::string path);

  FileBytes without_cache() &&;

  const Status& status() const { return status_; }
  int64_t size() const { return status_.size; }
  int requests_in_flight() const { return capabilities(path_).requests_in_flight; }
  bool is_remote() const { return capabilities(path_).is_remote; }
  /// Tells these contents from all others, for the disk cache. Empty if nothing does.
  std::string identity() const;
  /// Null if ranges are fetched.
  const std::shared_ptr<arrow::Buffer>& mapped() const { return mapped_; }

  std::shared_ptr<arrow::Buffer> read(int64_t offset, int64_t length) const;
  /// Ranges that are near each other are fetched as one, and many at a time.
  std::vector<std::shared_ptr<arrow::Buffer>> read(std::span<const ByteRange> ranges) const;

 private:
  struct Move {
    std::string path;
    std::atomic<bool> has_happened = false;
  };

  void map();
  std::vector<std::shared_ptr<arrow::Buffer>> get_all(std::span<const ByteRange> requests) const;
  std::vector<std::shared_ptr<arrow::Buffer>> fetch(std::span<const ByteRange> ranges) const;

  std::shared_ptr<arrow::Buffer> mapped_;
  std::string path_;
  std::string version_;
  Status status_;
  std::shared_ptr<Move> move_;
};

}  // namespace shardsmith::io
