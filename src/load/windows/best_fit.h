#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace shardsmith {

/// Items in bins. A bin's items are in their own order, and the bins in that of their first items.
struct Bins {
  std::vector<uint32_t> items;
  /// Where each bin starts among the items, and lastly their number.
  std::vector<uint32_t> starts = {0};
};

/// Best-fit decreasing: each item, the longest first, goes into the fullest bin that has room.
/// Lengths are at most `capacity`, and items of length zero go nowhere. It takes linear time but
/// for one search for each run of equal bins. Saved states rely on its result.
Bins pack_by_best_fit(std::span<const int32_t> lengths, int32_t capacity);

}  // namespace shardsmith
