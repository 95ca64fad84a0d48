#pragma once

#include <optional>
#include <string>

#include "io/file.h"

namespace shardsmith::io {

/// An exclusive lock on a file, which is created if need be. It ends with the object or with the
/// process, and is not inherited by fork.
class FileLock {
 public:
  /// Returns nothing if another thread or process holds the lock.
  static std::optional<FileLock> try_acquire(const std::string& path);
  FileLock(FileLock&&) noexcept = default;
  ~FileLock();

 private:
  explicit FileLock(Descriptor descriptor);
  Descriptor descriptor_;
};

}  // namespace shardsmith::io
