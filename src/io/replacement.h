#pragma once

#include <optional>
#include <string>

#include "io/file_lock.h"
#include "io/folder.h"

namespace shardsmith::io {

/// A file or folder that is written under a hidden name, beside its place, and takes that place all
/// at once. Unless it is published it is removed: now or, after a crash, by the next writer.
class Replacement {
 public:
  /// A link is followed, so that it keeps leading to the file. Throws ConflictError if the place
  /// has another writer. A folder replaces only an empty one.
  Replacement(const std::string& path, Sync sync, Kind kind = Kind::kFile);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  const std::string& staged() const { return staged_; }

  /// What was staged has been closed, and synced if that is wanted.
  void publish();

  /// Publishes a file and an index of it. A failure leaves the old pair or the new. A crash may
  /// leave no index, but never one beside a file that is not its own.
  void publish_with(Replacement& index);

 private:
  bool set_aside() const;
  void clear() const;

  std::string path_;
  Sync sync_;
  Kind kind_;
  /// What the hidden names start with.
  std::string stem_;
  std::string staged_;
  std::optional<FileLock> lock_;
};

}  // namespace shardsmith::io
