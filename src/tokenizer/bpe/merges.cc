#include "tokenizer/bpe/merges.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <queue>
#include <vector>

#include "base/heartbeat.h"
#include "tokenizer/ids.h"

namespace shardsmith::tokenizer {
namespace {

// Candidates compare as numbers: by rank, and then by position.
uint64_t candidate(uint32_t rank, size_t position) { return uint64_t{rank} << 32 | position; }

}  // namespace

size_t Merges::apply_by_scanning(std::span<uint32_t> symbols) const {
  const size_t count = symbols.size();
  if (count < 2) return count;
  std::array<uint64_t, kMostScanned> candidates;
  std::array<uint32_t, kMostScanned> results;
  const auto pair_up = [&](size_t left, size_t right) {
    const Merge merge = merge_of(symbols[left], symbols[right]);
    candidates[left] = candidate(merge.rank, left);
    results[left] = merge.result;
  };
  for (size_t i = 0; i + 1 < count; ++i) pairs_.prefetch(symbols[i], symbols[i + 1]);
  for (size_t i = 0; i + 1 < count; ++i) pair_up(i, i + 1);
  // Symbols stay where they are, and a bit says which are still there.
  uint64_t alive = ~uint64_t{0} >> (64 - count);
  while (true) {
    uint64_t best = UINT64_MAX;
    for (size_t i = 0; i + 1 < count; ++i) best = std::min(best, candidates[i]);
    if (best >> 32 == kNoRank) break;
    const auto left = static_cast<uint32_t>(best);
    const uint64_t from_left = ~uint64_t{0} << left;
    const int gone = std::countr_zero(alive & from_left << 1);
    alive &= ~(uint64_t{1} << gone);
    const uint64_t later = alive & from_left << 1;
    const uint64_t earlier = alive & ~from_left;
    const size_t next = later != 0 ? std::countr_zero(later) : left;
    const size_t previous = earlier != 0 ? std::bit_width(earlier) - 1 : left;
    // The two lookups wait for memory together.
    pairs_.prefetch(results[left], symbols[next]);
    pairs_.prefetch(symbols[previous], results[left]);
    symbols[left] = results[left];
    candidates[left] = candidates[gone] = UINT64_MAX;
    if (later != 0) pair_up(left, next);
    if (earlier != 0) pair_up(previous, left);
  }
  size_t kept = 0;
  for (; alive != 0; alive &= alive - 1) symbols[kept++] = symbols[std::countr_zero(alive)];
  return kept;
}

size_t Merges::apply_by_heap(std::span<uint32_t> symbols) const {
  const auto count = static_cast<uint32_t>(symbols.size());
  // A symbol lies at the first of the places that it covers. There and at its last, `ends` holds
  // the other of the two.
  std::vector<uint32_t> ends(count);
  std::vector<uint64_t> first_round;
  for (uint32_t i = 0; i < count; ++i) {
    ends[i] = i;
    const uint32_t rank = i + 1 < count ? merge_of(symbols[i], symbols[i + 1]).rank : kNoRank;
    if (rank != kNoRank) first_round.push_back(candidate(rank, i));
  }
  std::priority_queue heap(std::greater<>(), std::move(first_round));
  const auto merge_at = [&](uint32_t left) {
    if (symbols[left] == kNoId || ends[left] + 1 == count) return Merge{kNoRank, 0};
    return merge_of(symbols[left], symbols[ends[left] + 1]);
  };
  for (uint32_t step = 1; !heap.empty(); ++step) {
    if (step % (1 << 16) == 0) heartbeat();
    const uint64_t best = heap.top();
    heap.pop();
    const auto left = static_cast<uint32_t>(best);
    const Merge merge = merge_at(left);
    if (merge.rank != best >> 32) continue;
    const uint32_t right = ends[left] + 1;
    symbols[left] = merge.result;
    symbols[right] = kNoId;
    ends[left] = ends[right];
    ends[ends[left]] = left;
    for (const uint32_t changed : {left, left > 0 ? ends[left - 1] : count}) {
      const uint32_t rank = changed < count ? merge_at(changed).rank : kNoRank;
      if (rank != kNoRank) heap.push(candidate(rank, changed));
    }
  }
  return std::ranges::remove(symbols, kNoId).begin() - symbols.begin();
}

}  // namespace shardsmith::tokenizer
