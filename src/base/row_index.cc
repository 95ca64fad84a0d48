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
  shift_ = std::min(62, static_cast<int>(std::bit_width(static_cast<uint64_t>(rows()) / parts())));
  guide_.resize(((rows() - 1) >> shift_) + 2, static_cast<uint32_t>(parts() - 1));
  uint32_t part = 0;
  for (int64_t i = 0; i + 1 < std::ssize(guide_); ++i) {
    while (starts_[part + 1] <= i << shift_) ++part;
    guide_[i] = part;
  }
}

size_t RowIndex::find(int64_t row) const {
  const uint32_t* const bounds = &guide_[row >> shift_];
  return std::upper_bound(starts_.begin() + bounds[0] + 1, starts_.begin() + bounds[1] + 1, row) -
         starts_.begin() - 1;
}

std::vector<RowIndex::Piece> RowIndex::split(std::span<const RowRange> ranges) const {
  constexpr size_t kAhead = 16;
  std::vector<Piece> pieces;
  pieces.reserve(ranges.size() + 1);
  const auto guide_of = [&](size_t i) {
    return &guide_[std::min(ranges[i].begin, rows() - 1) >> shift_];
  };
  for (size_t i = 0; i < ranges.size(); ++i) {
    auto [begin, end] = ranges[i];
    if (begin == end) continue;
    if (i + (2 * kAhead) < ranges.size()) __builtin_prefetch(guide_of(i + (2 * kAhead)));
    if (i + kAhead < ranges.size()) __builtin_prefetch(&starts_[*guide_of(i + kAhead) + 1]);
    for (size_t part = find(begin); begin < end; ++part) {
      const int64_t length = std::min(end, starts_[part + 1]) - begin;
      if (length > 0) pieces.push_back({part, begin - starts_[part], length});
      begin += length;
    }
  }
  return pieces;
}

}  // namespace shardsmith
