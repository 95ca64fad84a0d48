#pragma once

#include <string>

#include "io/file.h"

namespace shardsmith::io {

/// A file that is written under a name of its own, beside its place, and takes that place all at
/// once. Unless it is published, it is removed.
class Replacement {
 public:
  /// A link is followed, so that it keeps leading to the file.
  Replacement(const std::string& path, Sync sync);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  const std::string& staged() const { return staged_; }

  /// The staged file has been closed, and synced if that is wanted.
  void publish();

 private:
  std::string path_;
  std::string staged_;
  Sync sync_;
};

}  // namespace shardsmith::io
