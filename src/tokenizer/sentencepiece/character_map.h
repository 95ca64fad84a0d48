#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "base/utf8.h"
#include "shardsmith/error.h"

namespace shardsmith::tokenizer {

// A SentencePiece model's own rules of normalization: a double-array trie in the layout of
// darts-clone, whose values are the places of replacement strings.
//
// The blob is the trie's size in 4 bytes, the trie, and the replacements. A unit of the trie holds
// its label in the low byte, "has a value" in bit 8, and from bit 10 the offset of its children,
// which bit 9 multiplies by 256. The value is the child with the label 0, marked by bit 31.
class CharacterMap {
 public:
  struct Rule {
    /// Zero if no rule matches.
    size_t length = 0;
    std::string_view replacement;
  };

  // An empty blob has no rules.
  explicit CharacterMap(std::string_view blob) {
    if (blob.empty()) return;
    uint32_t bytes = 0;
    if (blob.size() > sizeof bytes) std::memcpy(&bytes, blob.data(), sizeof bytes);
    if (bytes == 0 || bytes % sizeof bytes != 0 || bytes >= blob.size() - sizeof bytes) damaged();
    units_.resize(bytes / sizeof bytes);
    std::memcpy(units_.data(), blob.data() + sizeof bytes, bytes);
    replacements_ = blob.substr(sizeof bytes + bytes);
    if (replacements_.back() != '\0' || !is_utf8(replacements_)) damaged();
  }

  bool empty() const { return units_.empty(); }

  // The longest rule that starts the text.
  Rule longest_rule(std::string_view text) const {
    // Real rules have ten bytes. The limit keeps a trie with a loop from being quadratic.
    constexpr size_t kLongestRule = 1024;
    size_t length = 0;
    uint32_t last = 0;
    uint32_t node = 0;
    for (size_t i = 0;
         !empty() && i < std::min(text.size(), kLongestRule) && step(node, text[i]);) {
      ++i;
      if (!ends_rule(node)) continue;
      length = i;
      last = node;
    }
    if (length == 0) return {};
    if (length < text.size() && is_continuation(text[length])) damaged();
    return {length, replacement_at(last)};
  }

  Rule shortest_rule(std::string_view text) const {
    uint32_t node = 0;
    for (size_t i = 0; !empty() && i < text.size() && text[i] != '\0' && step(node, text[i]); ++i) {
      if (ends_rule(node)) return {i + 1, replacement_at(node)};
    }
    return {};
  }

  // Whether some rule starts with these bytes.
  bool has_prefix(std::string_view bytes) const {
    uint32_t node = 0;
    return !empty() && std::ranges::all_of(bytes, [&](char byte) { return step(node, byte); });
  }

  enum class Opening : uint8_t { kNoRule, kWholeRule, kLongerRule };

  // What rules start with a character. If only longer ones do, calls follows(code) for each
  // character of up to three bytes that comes next in one.
  template <typename Follows>
  Opening opening(std::string_view character, const Follows& follows) const {
    uint32_t node = 0;
    for (const char byte : character) {
      if (empty() || !step(node, byte)) return Opening::kNoRule;
      if (ends_rule(node)) return Opening::kWholeRule;
    }
    std::string next;
    return list_characters(node, next, follows) ? Opening::kLongerRule : Opening::kWholeRule;
  }

 private:
  static constexpr uint32_t kIsValue = 1U << 31;

  [[noreturn]] static void damaged() {
    throw DataError("the tokenizer's precompiled_charsmap is damaged");
  }
  static uint32_t offset_of(uint32_t unit) { return (unit >> 10) << ((unit >> 6) & 8); }

  bool ends_rule(uint32_t node) const { return (units_[node] >> 8 & 1) != 0; }

  std::string_view replacement_at(uint32_t node) const {
    const uint32_t leaf = node ^ offset_of(units_[node]);
    const size_t place = leaf < units_.size() ? units_[leaf] & ~kIsValue : SIZE_MAX;
    if (place >= replacements_.size() || is_continuation(replacements_[place])) damaged();
    return &replacements_[place];
  }

  // `start` holds the bytes of a character that led to the node. Returns false if a rule ends
  // within one.
  template <typename Visit>
  bool list_characters(uint32_t node, std::string& start, const Visit& visit) const {
    if (!start.empty()) {
      if (std::ssize(start) >= std::countl_one(static_cast<uint8_t>(start[0]))) {
        visit(character_at(start, 0).code);
        return true;
      }
      if (ends_rule(node)) return false;
    }
    for (int byte = start.empty() ? 0 : 0x80; byte < (start.empty() ? 0xF0 : 0xC0); ++byte) {
      const auto label = static_cast<char>(byte);
      uint32_t child = node;
      if (!step(child, label) || is_continuation(label) == start.empty()) continue;
      start += label;
      if (!list_characters(child, start, visit)) return false;
      start.pop_back();
    }
    return true;
  }

  // Moves to a node's child, if it has one by that byte.
  bool step(uint32_t& node, char byte) const {
    const auto label = static_cast<uint8_t>(byte);
    node ^= offset_of(units_[node]) ^ label;
    return node < units_.size() && (units_[node] & (kIsValue | 0xFF)) == label;
  }

  std::vector<uint32_t> units_;
  /// Each ends with NUL.
  std::string replacements_;
};

}  // namespace shardsmith::tokenizer
