#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "io/file.h"

namespace shardsmith::io {

/// Holds what a writer cannot keep in memory. It has no name, so it ends with the process however
/// that ends. Thread-safe. Every failure is a StorageError.
class SpillFile {
 public:
  /// It lies on the disk of `output`, an absolute path, or with the temporary files if that is
  /// remote.
  explicit SpillFile(const std::string& output);

  /// Returns where the bytes lie.
  ByteRange append(std::string_view bytes);
  void read(int64_t offset, std::span<char> out) const;
  /// Gives the range's space back, where the file system can.
  void release(ByteRange range) const;

 private:
  /// For messages.
  std::string title_;
  Descriptor descriptor_;
  std::atomic<int64_t> size_ = 0;
};

}  // namespace shardsmith::io
