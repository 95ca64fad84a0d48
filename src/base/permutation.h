#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace shardsmith {

/// The number that SplitMix64 gives after the state `x`.
constexpr uint64_t scramble(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// A seed of its own for each `number`.
constexpr uint64_t derive_seed(uint64_t seed, uint64_t number) {
  return scramble(scramble(seed) ^ number);
}

/// A number below `count`, given random bits.
constexpr int64_t pick_below(int64_t count, uint64_t bits) {
  return static_cast<int64_t>((static_cast<__uint128_t>(bits) * count) >> 64);
}

/// A shuffle of the numbers below `size` that needs no table: a Feistel network, applied again
/// while the result is too large. docs/format.md fixes its order for ever.
class Permutation {
 public:
  Permutation(int64_t size, uint64_t seed) : size_(size) {
    // A network on fewer bits favours some orders.
    const int bits =
        std::max(8, static_cast<int>(std::bit_width<uint64_t>(std::max<int64_t>(size, 1) - 1)));
    low_bits_ = bits / 2;
    high_mask_ = (uint64_t{1} << (bits - low_bits_)) - 1;
    for (size_t round = 0; round < keys_.size(); ++round) keys_[round] = derive_seed(seed, round);
  }

  int64_t operator()(int64_t position) const {
    const uint64_t low_mask = (uint64_t{1} << low_bits_) - 1;
    uint64_t high = position >> low_bits_;
    uint64_t low = position & low_mask;
    while (true) {
      for (size_t round = 0; round < keys_.size(); round += 2) {
        high ^= scramble(low ^ keys_[round]) & high_mask_;
        low ^= scramble(high ^ keys_[round + 1]) & low_mask;
      }
      const auto result = static_cast<int64_t>(high << low_bits_ | low);
      if (result < size_) return result;
    }
  }

  /// The position that gives this number.
  int64_t position_of(int64_t number) const {
    const uint64_t low_mask = (uint64_t{1} << low_bits_) - 1;
    uint64_t high = number >> low_bits_;
    uint64_t low = number & low_mask;
    while (true) {
      for (size_t round = keys_.size(); round > 0; round -= 2) {
        low ^= scramble(high ^ keys_[round - 1]) & low_mask;
        high ^= scramble(low ^ keys_[round - 2]) & high_mask_;
      }
      const auto result = static_cast<int64_t>(high << low_bits_ | low);
      if (result < size_) return result;
    }
  }

 private:
  int64_t size_;
  int low_bits_;
  uint64_t high_mask_;
  std::array<uint64_t, 8> keys_{};
};

}  // namespace shardsmith
