#pragma once

#include <memory>
#include <string_view>

#include "io/file_bytes.h"

namespace shardsmith::io {

/// A file's bytes, each at an address that lasts as long as this does. If the file is not mapped, a
/// part is fetched when it is first asked for, and then kept. Thread-safe, and safe over fork.
class SparseCopy {
 public:
  /// `start` is any number of its first bytes that are at hand.
  explicit SparseCopy(FileBytes file, std::string_view start = "");

  const FileBytes& file() const { return file_; }
  /// The range must lie within the file.
  std::string_view view(int64_t offset, int64_t length) const {
    if (states_) fetch(offset, length);
    return {first_ + offset, static_cast<size_t>(length)};
  }

 private:
  void fetch(int64_t offset, int64_t length) const;
  void keep(int64_t offset, std::string_view bytes) const;

  FileBytes file_;
  std::shared_ptr<arrow::Buffer> copy_;
  /// A byte for each block, which is set once the copy has that block.
  std::shared_ptr<arrow::Buffer> states_;
  const char* first_;
};

}  // namespace shardsmith::io
