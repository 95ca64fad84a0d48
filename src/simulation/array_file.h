#pragma once

// The Arrow files that hold samples' arrays: a row of `hash` and `data` for each.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/cache.h"
#include "base/hash.h"
#include "formats/shard_file.h"

namespace shardsmith {

/// The file's bytes follow from the arrays and their order alone.
class ArrayFileWriter {
 public:
  explicit ArrayFileWriter(io::OutputFile file);

  void add(const Digest& hash, BufferPtr bytes);
  /// Of the arrays so far.
  int64_t bytes() const { return bytes_; }
  ShardFileWriter::Finished finish();

 private:
  void flush();

  std::unique_ptr<ShardFileWriter> file_;
  std::vector<std::pair<Digest, BufferPtr>> pending_;
  int64_t pending_bytes_ = 0;
  int64_t bytes_ = 0;
};

struct ArrayEntry {
  Digest hash;
  /// Of its bytes within the file.
  int64_t offset;
  int64_t bytes;
};

/// Touches only the start of each batch. Throws DataError, naming `path`.
std::vector<ArrayEntry> list_arrays(const BufferPtr& contents, const std::string& path);

/// Maps files when they are first needed, and keeps a bounded number. Thread-safe.
class ArrayFiles {
 public:
  std::shared_ptr<const io::FileBytes> open(const std::string& path) const;

 private:
  CacheShare open_;
};

}  // namespace shardsmith
