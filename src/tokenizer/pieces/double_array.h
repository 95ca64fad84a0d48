#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/pages.h"
#include "tokenizer/ids.h"
#include "tokenizer/vocabulary.h"

namespace shardsmith::tokenizer {

/// A trie of bytes that cannot change. A step is one load, and the end of a key lies in one or two
/// cache lines, so a whole vocabulary is searched faster than in a Trie.
class DoubleArray {
 public:
  using Key = std::pair<std::string_view, uint32_t>;

  /// No key is empty. Of equal ones, the highest value counts.
  explicit DoubleArray(std::vector<Key> keys);

  /// Calls found(end, value) for each key that starts at `at`, from the shortest.
  template <typename Found>
  void for_each_match(std::string_view text, size_t at, Found found) const {
    const Node* const nodes = nodes_.data();
    for (uint32_t node = 0; at < text.size();) {
      const uint32_t child = nodes[node].children ^ static_cast<uint8_t>(text[at++]);
      if (nodes[child].parent != node) return;
      node = child;
      if (nodes[node].value != kNoId) found(at, nodes[node].value);
    }
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;
  struct Node {
    uint32_t parent = kFree;
    /// A child's place is this with its byte XORed in.
    uint32_t children = 0;
    uint32_t value = kNoId;
  };

  uint32_t find_room(std::span<const uint8_t> bytes);

  std::vector<Node, PageAllocator<Node>> nodes_;
  /// Places before this one are taken, or have been given up.
  size_t first_free_ = 1;
};

/// What follows the prefix in each token that has more than it.
DoubleArray pieces_after(std::string_view prefix, std::span<const Vocabulary::Entry> tokens);

}  // namespace shardsmith::tokenizer
