#include "tokenizer/pieces/double_array.h"

#include <algorithm>

#include "base/heartbeat.h"

namespace shardsmith::tokenizer {
namespace {

constexpr size_t kNodesPerBlock = 256;
constexpr size_t kOpenNodes = 4 * kNodesPerBlock;

}  // namespace

DoubleArray::DoubleArray(std::vector<Key> keys) : nodes_(kNodesPerBlock) {
  std::ranges::sort(keys);
  nodes_[0].parent = kFree - 1;
  struct Branch {
    uint32_t node;
    size_t depth;
    std::span<const Key> keys;
  };
  // Depth first, so that a key's last nodes are placed one after another.
  std::vector<Branch> waiting = {{0, 0, keys}};
  std::vector<uint8_t> bytes;
  for (size_t turn = 0; !waiting.empty(); heartbeat_at(turn++)) {
    auto [node, depth, rest] = waiting.back();
    waiting.pop_back();
    while (!rest.empty() && rest[0].first.size() == depth) {
      nodes_[node].value = rest[0].second;
      rest = rest.subspan(1);
    }
    bytes.clear();
    for (size_t begin = 0, end = 0; begin < rest.size(); begin = end) {
      const char byte = rest[begin].first[depth];
      while (end < rest.size() && rest[end].first[depth] == byte) ++end;
      bytes.push_back(byte);
      waiting.push_back({0, depth + 1, rest.subspan(begin, end - begin)});
    }
    if (bytes.empty()) continue;
    const uint32_t children = find_room(bytes);
    nodes_[node].children = children;
    for (size_t i = 0; i < bytes.size(); ++i) {
      nodes_[children ^ bytes[i]].parent = node;
      waiting[waiting.size() - bytes.size() + i].node = children ^ bytes[i];
    }
  }
}

uint32_t DoubleArray::find_room(std::span<const uint8_t> bytes) {
  first_free_ = std::max(first_free_, nodes_.size() - std::min(nodes_.size(), kOpenNodes));
  while (first_free_ < nodes_.size() && nodes_[first_free_].parent != kFree) ++first_free_;
  for (size_t place = first_free_;; ++place) {
    if (place == nodes_.size()) nodes_.resize(place + kNodesPerBlock);
    const auto children = static_cast<uint32_t>(place ^ bytes[0]);
    const auto is_free = [&](uint8_t byte) { return nodes_[children ^ byte].parent == kFree; };
    if (std::ranges::all_of(bytes, is_free)) return children;
  }
}

DoubleArray pieces_after(std::string_view prefix, std::span<const Vocabulary::Entry> tokens) {
  std::vector<DoubleArray::Key> keys;
  for (const auto& [token, id] : tokens) {
    if (token.size() > prefix.size() && token.starts_with(prefix))
      keys.emplace_back(std::string_view(token).substr(prefix.size()), id);
  }
  return DoubleArray(std::move(keys));
}

}  // namespace shardsmith::tokenizer
