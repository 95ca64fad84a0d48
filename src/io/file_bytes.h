#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/storage.h"

namespace shardsmith::io {

struct ByteRange {
  int64_t offset;
  int64_t length;
};

/// A file that is read at random: a memory map, or an object of which only the ranges asked for are
/// fetched. Copies are cheap, and it is thread-safe. A range outside it is a DataError.
class FileBytes {
 public:
  explicit FileBytes(std::shared_ptr<arrow::Buffer> contents);
  explicit FileBytes(const std::string& path);
  /// Saves a request. `version` tells an object's contents from any others that its URL has had.
  FileBytes(const std::string& path, int64_t size, const std::string& version);

  int64_t size() const { return size_; }
  int requests_in_flight() const { return capabilities(url_).requests_in_flight; }
  /// Null for an object.
  const std::shared_ptr<arrow::Buffer>& mapped() const { return mapped_; }

  std::shared_ptr<arrow::Buffer> read(int64_t offset, int64_t length) const;
  /// Ranges that are near each other are fetched as one, and many at a time.
  std::vector<std::shared_ptr<arrow::Buffer>> read(std::span<const ByteRange> ranges) const;

 private:
  std::vector<std::shared_ptr<arrow::Buffer>> fetch(std::span<const ByteRange> ranges) const;

  std::shared_ptr<arrow::Buffer> mapped_;
  std::string url_;
  std::string version_;
  int64_t size_ = 0;
};

}  // namespace shardsmith::io
