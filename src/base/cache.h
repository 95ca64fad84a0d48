#pragma once

#include <cstdint>
#include <memory>

namespace shardsmith {

/// The least that a mapped file weighs. Linux allows a process about 65,000 maps, and the cache,
/// whatever its size, keeps no more than a quarter as many values that weigh this much.
constexpr int64_t kMapWeight = 10 << 10;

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
