#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/utf8.h"

namespace shardsmith::tokenizer {

/// Which neighbours lie side by side in some token. Between any others no token can reach across,
/// so the two sides may be encoded apart. It errs only towards "may join".
class Joins {
 public:
  /// The token need not be valid UTF-8.
  void add_token(std::string_view token);
  /// For a byte that the model drops, which makes neighbours of what stood around it.
  void add_dropped(uint8_t byte);

  void add_pair(uint8_t before, uint8_t after) { bytes_[before | size_t{after} << 8] = kMaybe; }

  /// By the byte before `place` and the byte at it.
  bool bytes_may_join(const char* place) const { return bytes_[index_of(place)] != kNever; }

  /// Calls visit(part) for the parts of valid UTF-8 between the safe cuts.
  template <typename Visit>
  void for_each_part(std::string_view text, Visit visit) const {
    size_t start = 0;
    Character before = character_at(text, 0);
    for (size_t at = before.length; at < text.size(); at += before.length) {
      const Character after = character_at(text, at);
      const uint8_t answer = bytes_[index_of(&text[at])];
      if (answer == kNever ||
          (answer == kAskCharacters && !characters_[slot_of(before.code, after.code)])) {
        visit(text.substr(start, at - start));
        start = at;
      }
      before = after;
    }
    visit(text.substr(start));
  }

 private:
  enum : uint8_t { kNever, kAskCharacters, kMaybe };
  static constexpr int kSlotBits = 20;

  static size_t index_of(const char* place) {
    return static_cast<uint8_t>(place[-1]) | size_t{static_cast<uint8_t>(place[0])} << 8;
  }
  static size_t slot_of(uint32_t before, uint32_t after) {
    return ((uint64_t{before} << 32 | after) * 0x9E3779B97F4A7C15) >> (64 - kSlotBits);
  }

  std::vector<uint8_t> bytes_ = std::vector<uint8_t>(1 << 16, kNever);
  std::vector<bool> characters_ = std::vector<bool>(1 << kSlotBits);
};

}  // namespace shardsmith::tokenizer
