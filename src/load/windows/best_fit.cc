#include "load/windows/best_fit.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/heartbeat.h"

namespace shardsmith {
namespace {

// Is asked for the bin of each item, from the longest to the shortest.
class OpenBins {
 public:
  explicit OpenBins(int32_t capacity) : capacity_(capacity) {}

  uint32_t count() const { return count_; }

  // A bin that has taken an item and has room for another is the fullest that does. So it takes as
  // many as fit, and then the next bin with that much room does.
  void place(int32_t length, std::span<uint32_t> bins) {
    while (!bins.empty()) {
      heartbeat_at(turns_++);
      const auto fullest = by_room_.lower_bound(length);
      const bool are_new = fullest == by_room_.end();
      const int32_t room = are_new ? capacity_ : fullest->first;
      const size_t each = std::min<size_t>(room / length, bins.size());
      std::vector<uint32_t>& after = by_room_[room - (static_cast<int32_t>(each) * length)];
      for (; bins.size() >= each && (are_new || !fullest->second.empty());
           bins = bins.subspan(each)) {
        after.push_back(are_new ? count_++ : fullest->second.back());
        if (!are_new) fullest->second.pop_back();
        std::fill_n(bins.begin(), each, after.back());
      }
      if (!are_new && fullest->second.empty()) by_room_.erase(fullest);
    }
  }

 private:
  int32_t capacity_;
  uint32_t count_ = 0;
  uint64_t turns_ = 0;
  std::map<int32_t, std::vector<uint32_t>> by_room_;
};

}  // namespace

Bins pack_by_best_fit(std::span<const int32_t> lengths, int32_t capacity) {
  constexpr uint32_t kUnnumbered = UINT32_MAX;
  if (lengths.empty()) return {};
  // The items, if they were sorted by length, would start here for each length.
  std::vector<uint32_t> firsts(size_t{2} + std::ranges::max(lengths));
  for (const int32_t length : lengths) ++firsts[size_t{1} + length];
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());

  std::vector<uint32_t> sorted_bins(lengths.size());
  OpenBins open(capacity);
  for (size_t length = firsts.size() - 2; length > 0; --length) {
    open.place(static_cast<int32_t>(length),
               std::span(sorted_bins).subspan(firsts[length], firsts[length + 1] - firsts[length]));
  }

  Bins bins;
  bins.starts.resize(size_t{2} + open.count());
  bins.items.resize(lengths.size() - firsts[1]);
  std::vector<uint32_t> numbers(open.count(), kUnnumbered);
  std::vector<uint32_t> bin_of(lengths.size());
  uint32_t numbered = 0;
  for (size_t item = 0; item < lengths.size(); heartbeat_at(item++)) {
    if (lengths[item] == 0) continue;
    uint32_t& number = numbers[sorted_bins[firsts[lengths[item]]++]];
    if (number == kUnnumbered) number = numbered++;
    bin_of[item] = number;
    ++bins.starts[size_t{2} + number];
  }
  // Each start lies one place late, and moves on to the next bin's as its own bin fills.
  std::partial_sum(bins.starts.begin(), bins.starts.end(), bins.starts.begin());
  for (size_t item = 0; item < lengths.size(); heartbeat_at(item++)) {
    if (lengths[item] > 0) bins.items[bins.starts[size_t{1} + bin_of[item]]++] = item;
  }
  bins.starts.pop_back();
  return bins;
}

}  // namespace shardsmith
