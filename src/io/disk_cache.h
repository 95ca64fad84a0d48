#pragma once

#include <memory>
#include <string>

#include "base/hash.h"
#include "io/file.h"

namespace shardsmith::io {

/// Blocks of remote files in one local file of fixed size. A block has a few possible slots, and a
/// slot has a checksum of its key and its bytes. So processes share the file without any lock, and
/// a write that was torn or cut short is merely a miss.
class DiskCache {
 public:
  static constexpr int64_t kBlockBytes = 128 << 10;

  /// The one that SHARDSMITH_CACHE_DIR and SHARDSMITH_CACHE_SIZE ask for, or null.
  static std::unique_ptr<DiskCache> from_environment();

  /// Null for a miss.
  std::shared_ptr<arrow::Buffer> find(const Digest& key, int64_t bytes) const;
  /// A failure to write is no error.
  void put(const Digest& key, std::string_view block) const;

 private:
  DiskCache(Descriptor file, int64_t slots) : file_(std::move(file)), slots_(slots) {}

  int64_t slot_offset(const Digest& key, int64_t choice) const;

  Descriptor file_;
  int64_t slots_;
};

}  // namespace shardsmith::io
