#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tokenizer/pair_map.h"

namespace shardsmith::tokenizer {

/// Which neighbouring symbols merge into which. The lowest rank goes first, and of equals the
/// leftmost.
class Merges {
 public:
  void reserve(size_t pairs) { pairs_.reserve(pairs); }
  void put(uint32_t left, uint32_t right, uint32_t rank, uint32_t result) {
    pairs_.put(left, right, {rank, result});
  }

  /// Merges until nothing does, and returns how many symbols are left at the front.
  size_t apply(std::span<uint32_t> symbols) const {
    return symbols.size() <= kMostScanned ? apply_by_scanning(symbols) : apply_by_heap(symbols);
  }

  static constexpr size_t kMostScanned = 64;
  /// Quadratic, and the faster up to kMostScanned symbols.
  size_t apply_by_scanning(std::span<uint32_t> symbols) const;
  /// For fewer than 2^32 symbols.
  size_t apply_by_heap(std::span<uint32_t> symbols) const;

 private:
  static constexpr uint32_t kNoRank = UINT32_MAX;
  struct Merge {
    uint32_t rank;
    uint32_t result;
  };
  Merge merge_of(uint32_t left, uint32_t right) const {
    const Merge* const merge = pairs_.find(left, right);
    return merge != nullptr ? *merge : Merge{kNoRank, 0};
  }

  PairMap<Merge> pairs_;
};

}  // namespace shardsmith::tokenizer
