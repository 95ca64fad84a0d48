#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/file.h"

namespace shardsmith::io {

/// An exclusive lock on a file, which is created if need be. It ends with the object or with the
/// process, and is not inherited by fork. Its holder may remove the file.
class FileLock {
 public:
  /// Returns nothing if another thread or process holds the lock.
  static std::optional<FileLock> try_acquire(const std::string& path);
  FileLock(FileLock&&) noexcept = default;
  ~FileLock();

  /// In an object store, a lock can lapse. This throws ConflictError if it has.
  void confirm() const;

  /// False on a file system that has no locks, where every process acquires this one.
  bool is_exclusive() const { return is_exclusive_; }

 private:
  class Lease;

  FileLock(Descriptor descriptor, bool is_exclusive);

  Descriptor descriptor_;
  std::shared_ptr<Lease> lease_;
  bool is_exclusive_;
};

}  // namespace shardsmith::io
