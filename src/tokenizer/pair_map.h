#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace shardsmith::tokenizer {

/// A flat hash map from two numbers, which may not both be UINT32_MAX. It stays sparse, since most
/// lookups are for keys that it lacks.
template <typename Value>
class PairMap {
 public:
  const Value* find(uint32_t first, uint32_t second) const {
    const Slot& slot = slots_[place_of(uint64_t{first} << 32 | second)];
    return slot.key == kEmpty ? nullptr : &slot.value;
  }

  /// Replaces any value that the pair had.
  void put(uint32_t first, uint32_t second, Value value) {
    if (3 * size_ >= slots_.size()) grow();
    const uint64_t key = uint64_t{first} << 32 | second;
    Slot& slot = slots_[place_of(key)];
    size_ += slot.key == kEmpty ? 1 : 0;
    slot = {key, value};
  }

 private:
  static constexpr uint64_t kEmpty = UINT64_MAX;
  struct Slot {
    uint64_t key = kEmpty;
    Value value{};
  };

  size_t place_of(uint64_t key) const {
    size_t place = (key * 0x9E3779B97F4A7C15) >> shift_;
    while (slots_[place].key != key && slots_[place].key != kEmpty) place = (place + 1) & mask_;
    return place;
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    mask_ = slots_.size() - 1;
    --shift_;
    for (const Slot& slot : old) {
      if (slot.key != kEmpty) slots_[place_of(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t mask_ = 15;
  int shift_ = 60;
  size_t size_ = 0;
};

}  // namespace shardsmith::tokenizer
