#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace shardsmith::tokenizer {

/// A flat hash map from tokens to ids, which iterates in the order of insertion.
class Vocabulary {
 public:
  using Entry = std::pair<std::string, uint32_t>;

  size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  std::optional<uint32_t> find(std::string_view token) const {
    const Slot slot = slots_[place_of(token, hash_of(token))];
    return slot.entry != 0 ? std::optional(entries_[slot.entry - 1].second) : std::nullopt;
  }

  void reserve(size_t tokens) {
    entries_.reserve(tokens);
    while (2 * tokens > slots_.size()) grow();
  }

  /// Replaces any id that the token had, and returns whether it is new.
  bool put(std::string token, uint32_t id) {
    if (2 * entries_.size() >= slots_.size()) grow();
    const uint32_t hash = hash_of(token);
    Slot& slot = slots_[place_of(token, hash)];
    if (slot.entry != 0) {
      entries_[slot.entry - 1].second = id;
      return false;
    }
    entries_.emplace_back(std::move(token), id);
    slot = {hash, static_cast<uint32_t>(entries_.size())};
    return true;
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    /// Counted from 1.
    uint32_t entry = 0;
  };

  static uint32_t hash_of(std::string_view token) { return std::hash<std::string_view>()(token); }

  size_t place_of(std::string_view token, uint32_t hash) const {
    for (size_t place = hash;; ++place) {
      const Slot slot = slots_[place &= slots_.size() - 1];
      if (slot.entry == 0 || (slot.hash == hash && entries_[slot.entry - 1].first == token)) {
        return place;
      }
    }
  }

  void grow() {
    for (const Slot slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.entry != 0) slots_[place_of(entries_[slot.entry - 1].first, slot.hash)] = slot;
    }
  }

  std::vector<Entry> entries_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
};

}  // namespace shardsmith::tokenizer
