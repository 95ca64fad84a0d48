#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/hash.h"
#include "io/file.h"

namespace shardsmith::io {

/// Blocks in one local file of fixed size. A block has a few possible slots, and a slot has a
/// checksum of its key and its bytes. So processes share the file without any lock, and a write
/// that was torn or cut short is merely a miss.
class DiskCache {
 public:
  /// A larger value takes several slots.
  static constexpr int64_t kBlockBytes = 128 << 10;

  /// The one that SHARDSMITH_CACHE_DIR and SHARDSMITH_CACHE_SIZE ask for, if any.
  static std::optional<DiskCache> from_environment();

  /// Fills `value`, which has the size that was put. Returns false for a miss.
  bool find(std::string_view name, std::span<char> value) const;
  /// A failure to write is no error.
  void put(std::string_view name, std::string_view value) const;

 private:
  struct SlotHeader {
    Digest key{};
    uint64_t checksum = 0;
  };

  DiskCache(Descriptor file, int64_t slots) : file_(std::move(file)), slots_(slots) {}

  bool find_block(const Digest& key, std::span<char> block) const;
  void put_block(const Digest& key, std::string_view block) const;
  int64_t slot_offset(const Digest& key, int64_t choice) const;
  SlotHeader header_at(int64_t offset) const;

  Descriptor file_;
  int64_t slots_;
};

}  // namespace shardsmith::io
