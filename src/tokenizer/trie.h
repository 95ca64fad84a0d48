#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/utf8.h"
#include "tokenizer/ids.h"
#include "tokenizer/pair_map.h"

namespace shardsmith::tokenizer {

/// Finds the keys that start at a place in a text, a character a step. All is valid UTF-8.
class Trie {
 public:
  /// The key is not empty.
  void put(std::string_view key, uint32_t value) {
    starts_[static_cast<uint8_t>(key[0])] = true;
    uint32_t node = 0;
    for (size_t at = 0; at < key.size();) {
      const Character character = character_at(key, at);
      const Edge* const known = edges_.find(node, character.code);
      Edge edge = known != nullptr ? *known : Edge{kLeaf, kNoId};
      at += character.length;
      if (at == key.size()) edge.value = value;
      if (at < key.size() && edge.node == kLeaf) edge.node = ++nodes_;
      edges_.put(node, character.code, edge);
      node = edge.node;
    }
  }

  bool may_start(char byte) const { return starts_[static_cast<uint8_t>(byte)]; }

  /// Calls found(end, value) for each key that starts at `at`, from the shortest.
  template <typename Found>
  void for_each_match(std::string_view text, size_t at, Found found) const {
    for (uint32_t node = 0; at < text.size() && node != kLeaf;) {
      const Character character = character_at(text, at);
      edges_.prefetch(node, character.code);
      const Edge* const edge = edges_.find(node, character.code);
      if (edge == nullptr) return;
      at += character.length;
      node = edge->node;
      if (edge->value != kNoId) found(at, edge->value);
    }
  }

  struct Match {
    size_t end = 0;
    uint32_t value = kNoId;
    explicit operator bool() const { return value != kNoId; }
  };
  Match longest_match(std::string_view text, size_t at) const {
    Match match;
    if (may_start(text[at])) {
      for_each_match(text, at, [&](size_t end, uint32_t value) { match = {end, value}; });
    }
    return match;
  }

 private:
  static constexpr uint32_t kLeaf = UINT32_MAX;
  struct Edge {
    uint32_t node;
    uint32_t value;
  };

  PairMap<Edge> edges_;
  std::array<bool, 256> starts_{};
  uint32_t nodes_ = 0;
};

}  // namespace shardsmith::tokenizer
