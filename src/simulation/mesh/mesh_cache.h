#pragma once

#include <bit>
#include <memory>
#include <utility>

#include "base/cache.h"
#include "simulation/stored_sample.h"

namespace shardsmith::mesh {

/// Adds what tells a node's value from any other, without reading it. The node may be null.
inline void add_value(Hasher& key, const StoredNode* node) {
  if (node == nullptr) return key.add_item("");
  key.add_item(node->dtype);
  key.add_item(node->is_in_file() ? bytes_of(std::span(node->hash)) : node->data);
}

/// Keeps what was worked out from arrays that samples may share. Thread-safe.
class MeshCache {
 public:
  /// `key` must also tell the type of the result, which has a method bytes().
  template <typename Make, typename T = std::invoke_result_t<Make>>
  std::shared_ptr<const T> get(const Digest& key, const Make& make) const {
    struct Entry {
      Digest key;
      std::shared_ptr<const void> value;
    };
    const int64_t slot = std::bit_cast<std::array<int64_t, 2>>(key)[0];
    if (const auto found = share_.find<Entry>(slot); found && found->key == key) {
      return std::static_pointer_cast<const T>(found->value);
    }
    auto made = std::make_shared<const T>(make());
    share_.put(slot, std::make_shared<Entry>(Entry{key, made}), 256 + made->bytes());
    return made;
  }

 private:
  CacheShare share_;
};

}  // namespace shardsmith::mesh
