#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/pages.h"

namespace shardsmith::tokenizer {

/// A flat hash map from two numbers, which may not both be UINT32_MAX. Most lookups are for keys
/// that it lacks, and a filter that fits in the processor's cache turns nearly all of those away.
template <typename Value>
class PairMap {
 public:
  const Value* find(uint32_t first, uint32_t second) const {
    const uint64_t key = uint64_t{first} << 32 | second;
    if ((filter_[home_of(key)] & bit_of(key)) == 0) return nullptr;
    const Slot& slot = slots_[place_of(key)];
    return slot.key == kEmpty ? nullptr : &slot.value;
  }

  /// Starts to load what find() may need.
  void prefetch(uint32_t first, uint32_t second) const {
    __builtin_prefetch(&slots_[home_of(uint64_t{first} << 32 | second)]);
  }

  void reserve(size_t pairs) {
    if (2 * pairs > slots_.size()) grow(std::bit_ceil(2 * pairs));
  }

  /// Replaces any value that the pair had.
  void put(uint32_t first, uint32_t second, Value value) {
    if (2 * size_ >= slots_.size()) grow(2 * slots_.size());
    const uint64_t key = uint64_t{first} << 32 | second;
    Slot& slot = slots_[place_of(key)];
    size_ += slot.key == kEmpty ? 1 : 0;
    slot = {key, value};
    filter_[home_of(key)] |= bit_of(key);
  }

 private:
  static constexpr uint64_t kEmpty = UINT64_MAX;
  struct Slot {
    uint64_t key = kEmpty;
    Value value{};
  };

  using Slots = std::vector<Slot, PageAllocator<Slot>>;

  static uint64_t hash_of(uint64_t key) { return key * 0x9E3779B97F4A7C15; }
  size_t home_of(uint64_t key) const { return hash_of(key) >> shift_; }
  uint8_t bit_of(uint64_t key) const { return 1 << (hash_of(key) >> (shift_ - 3) & 7); }

  size_t place_of(uint64_t key) const {
    size_t place = home_of(key);
    while (slots_[place].key != key && slots_[place].key != kEmpty) place = (place + 1) & mask_;
    return place;
  }

  void grow(size_t places) {
    const Slots old = std::exchange(slots_, Slots(places));
    filter_.assign(slots_.size(), 0);
    mask_ = slots_.size() - 1;
    shift_ = std::countl_zero(mask_);
    for (const Slot& slot : old) {
      if (slot.key == kEmpty) continue;
      slots_[place_of(slot.key)] = slot;
      filter_[home_of(slot.key)] |= bit_of(slot.key);
    }
  }

  Slots slots_ = Slots(16);
  /// For each place, a bit for each key whose home it is.
  std::vector<uint8_t> filter_ = std::vector<uint8_t>(16);
  size_t mask_ = 15;
  int shift_ = 60;
  size_t size_ = 0;
};

}  // namespace shardsmith::tokenizer
