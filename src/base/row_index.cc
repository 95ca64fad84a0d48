#include "base/row_index.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "shardsmith/error.h"

namespace shardsmith {

RowIndex::RowIndex(std::vector<int64_t> starts) : starts_(std::move(starts)) {
  if (parts() > UINT32_MAX || !std::ranges::is_sorted(starts_) || starts_[0] != 0) {
    throw DataError("its row counts are impossible");
  }
  if (rows() == 0) return;
  shift_ =
      std::min(62, 2 + static_cast<int>(std::bit_width(static_cast<uint64_t>(rows()) / parts())));
  stretches_.reserve(((rows() - 1) >> shift_) + 1);
  uint32_t part = 0;
  for (int64_t i = 0; i <= (rows() - 1) >> shift_; ++i) {
    const int64_t first_row = i << shift_;
    const int64_t last_row = std::min(first_row | ((int64_t{1} << shift_) - 1), rows() - 1);
    while (starts_[part + 1] <= first_row) ++part;
    Stretch stretch{.first_part = part, .first_start = starts_[part]};
    stretch.later_starts.fill(INT32_MAX);
    for (size_t place = 0; starts_[part + 1] <= last_row; ++place) {
      const auto start = static_cast<int32_t>(starts_[++part] - first_row);
      if (place < stretch.later_starts.size()) stretch.later_starts[place] = start;
    }
    stretch.last_part = part;
    stretches_.push_back(stretch);
  }
}

RowIndex::Piece RowIndex::piece_at(int64_t row) const {
  const Stretch& stretch = stretches_[row >> shift_];
  if (shift_ > 30 || stretch.last_part - stretch.first_part > stretch.later_starts.size()) {
    const auto after = std::upper_bound(starts_.begin() + stretch.first_part + 1,
                                        starts_.begin() + stretch.last_part + 1, row);
    return {static_cast<size_t>(after - starts_.begin() - 1), row - after[-1], 1};
  }
  // Counting has no branch to mispredict.
  const auto within = static_cast<int32_t>(row & ((1 << shift_) - 1));
  uint32_t passed = 0;
  for (const int32_t start : stretch.later_starts) passed += start <= within ? 1 : 0;
  const std::array<int64_t, 2> offsets = {row - stretch.first_start,
                                          within - stretch.later_starts[std::max(passed, 1U) - 1]};
  return {size_t{stretch.first_part} + passed, offsets[passed > 0 ? 1 : 0], 1};
}

std::vector<RowIndex::Piece> RowIndex::split(std::span<const RowRange> ranges) const {
  constexpr size_t kAhead = 24;
  std::vector<Piece> pieces;
  pieces.reserve(ranges.size() + 1);
  for (size_t i = 0; i < ranges.size(); ++i) {
    auto [begin, end] = ranges[i];
    if (begin == end) continue;
    if (i + kAhead < ranges.size()) {
      __builtin_prefetch(&stretches_[std::min(ranges[i + kAhead].begin, rows() - 1) >> shift_]);
    }
    if (end - begin == 1) {
      pieces.push_back(piece_at(begin));
      continue;
    }
    for (size_t part = find(begin); begin < end; ++part) {
      const int64_t length = std::min(end, starts_[part + 1]) - begin;
      if (length > 0) pieces.push_back({part, begin - starts_[part], length});
      begin += length;
    }
  }
  return pieces;
}

}  // namespace shardsmith
