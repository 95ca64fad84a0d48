#pragma once

#include <cstdint>
#include <memory>

namespace shardsmith {

/// All that readers load lazily shares this budget: footers, page indexes, dictionaries, batches.
constexpr int64_t kCacheBytes = 160 << 20;
/// The least that a mapped file weighs. Linux allows a process about 65,000 maps, and this keeps
/// the cache to a quarter of that.
constexpr int64_t kMapWeight = kCacheBytes / 16'384;

/// One object's share of the process's cache, which drops what was used least recently.
/// Thread-safe, and safe over fork. A dropped value lives for as long as somebody holds it.
class CacheShare {
 public:
  CacheShare() = default;
  CacheShare(const CacheShare&) = delete;
  CacheShare& operator=(const CacheShare&) = delete;
  ~CacheShare();

  template <typename T>
  std::shared_ptr<const T> find(int64_t key) const {
    return std::static_pointer_cast<const T>(find_any(key));
  }

  /// `bytes` is about the memory that the value holds.
  void put(int64_t key, std::shared_ptr<const void> value, int64_t bytes) const;

 private:
  std::shared_ptr<const void> find_any(int64_t key) const;
};

}  // namespace shardsmith
