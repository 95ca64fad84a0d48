// The blob is the trie's size in 4 bytes, the trie, and the replacements. A unit of the trie holds
// its label in the low byte, "has a value" in bit 8, and from bit 10 the offset of its children,
// which bit 9 multiplies by 256. The value is the child with the label 0, marked by bit 31.

#include "tokenizer/sentencepiece/character_map.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "base/utf8.h"
#include "shardsmith/error.h"

namespace shardsmith::tokenizer {
namespace {

constexpr uint32_t kIsValue = 1U << 31;

[[noreturn]] void damaged() { throw DataError("the tokenizer's precompiled_charsmap is damaged"); }

uint32_t offset_of(uint32_t unit) { return (unit >> 10) << ((unit >> 6) & 8); }

}  // namespace

CharacterMap::CharacterMap(std::string_view blob) {
  if (blob.empty()) return;
  uint32_t bytes = 0;
  if (blob.size() > sizeof bytes) std::memcpy(&bytes, blob.data(), sizeof bytes);
  if (bytes == 0 || bytes % sizeof bytes != 0 || bytes >= blob.size() - sizeof bytes) damaged();
  units_.resize(bytes / sizeof bytes);
  std::memcpy(units_.data(), blob.data() + sizeof bytes, bytes);
  replacements_ = blob.substr(sizeof bytes + bytes);
  if (replacements_.back() != '\0' || !is_utf8(replacements_)) damaged();
}

bool CharacterMap::step(uint32_t& node, char byte) const {
  const auto label = static_cast<uint8_t>(byte);
  node ^= offset_of(units_[node]) ^ label;
  return node < units_.size() && (units_[node] & (kIsValue | 0xFF)) == label;
}

CharacterMap::Rule CharacterMap::longest_rule(std::string_view text) const {
  // Real rules have ten bytes. The limit keeps a trie with a loop from being quadratic.
  constexpr size_t kLongestRule = 1024;
  size_t length = 0;
  uint32_t leaf = 0;
  uint32_t node = 0;
  for (size_t i = 0; !empty() && i < std::min(text.size(), kLongestRule) && step(node, text[i]);) {
    ++i;
    if ((units_[node] >> 8 & 1) == 0) continue;
    length = i;
    leaf = node ^ offset_of(units_[node]);
  }
  if (length == 0) return {};
  const size_t place = leaf < units_.size() ? units_[leaf] & ~kIsValue : SIZE_MAX;
  if (place >= replacements_.size() || is_continuation(replacements_[place]) ||
      (length < text.size() && is_continuation(text[length]))) {
    damaged();
  }
  return {length, &replacements_[place]};
}

bool CharacterMap::has_prefix(std::string_view bytes) const {
  uint32_t node = 0;
  return !empty() && std::ranges::all_of(bytes, [&](char byte) { return step(node, byte); });
}

}  // namespace shardsmith::tokenizer
