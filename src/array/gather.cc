#include "array/gather.h"

#include <algorithm>
#include <cstring>

namespace shardsmith {
namespace {

// kBytes is zero for any size.
template <int64_t kBytes>
void copy_pieces(const char* from, Loop outer, Loop inner, int64_t bytes, char* to) {
  for (int64_t row = 0; row < outer.count; ++row) {
    for (int64_t i = 0; i < inner.count; ++i) {
      std::memcpy(to + (row * outer.to) + (i * inner.to),
                  from + (row * outer.from) + (i * inner.from), kBytes > 0 ? kBytes : bytes);
    }
  }
}

void copy_rows(const char* from, Loop outer, Loop inner, int64_t bytes, char* to) {
  if (inner.from == bytes && inner.to == bytes) {
    bytes *= inner.count;
    inner = outer;
    outer = {};
  }
  switch (bytes) {
    case 1:
      return copy_pieces<1>(from, outer, inner, bytes, to);
    case 2:
      return copy_pieces<2>(from, outer, inner, bytes, to);
    case 4:
      return copy_pieces<4>(from, outer, inner, bytes, to);
    case 8:
      return copy_pieces<8>(from, outer, inner, bytes, to);
    case 16:
      return copy_pieces<16>(from, outer, inner, bytes, to);
    default:
      return copy_pieces<0>(from, outer, inner, bytes, to);
  }
}

}  // namespace

template <typename Rows>
void Nest::for_each_plane(size_t depth, int64_t from, char* to, const Rows& rows) const {
  if (depth + kLeast >= depth_) return rows(from, loops_[depth_ - 2], loops_[depth_ - 1], to);
  const Loop loop = loops_[depth];
  for (int64_t i = 0; i < loop.count; ++i) {
    for_each_plane(depth + 1, from + (i * loop.from), to + (i * loop.to), rows);
  }
}

void Nest::copy_scaled(const char* items, int64_t scale, int64_t item_bytes, char* out) const {
  for_each_plane(kLeast, 0, out, [&](int64_t from, Loop outer, Loop inner, char* to) {
    outer.from *= scale;
    inner.from *= scale;
    copy_rows(items + (from * scale), outer, inner, item_bytes, to);
  });
}

void Nest::copy(const char* items, int64_t item_bytes, char* out) const {
  copy_scaled(items, 1, item_bytes, out);
}

void Nest::gather(const BlockView& block, int64_t first, int64_t item_bytes, char* out) const {
  if (block.planes.empty()) {
    const int64_t scale = block.repeated ? 0 : item_bytes;
    return copy_scaled(block.items + (first * scale), scale, item_bytes, out);
  }
  // The next call of the kernel or, if there is just one, a later row of it.
  constexpr int64_t kRowsAhead = 8;
  const Loop rows = loops_[depth_ - 2];
  const Loop ahead = depth_ > 2 * kLeast ? loops_[depth_ - 3]
                                         : Loop{1, kRowsAhead * rows.from, kRowsAhead * rows.to};
  for_each_plane(kLeast, first, out, [&](int64_t from, Loop outer, Loop inner, char* to) {
    unshuffle(block.planes, from, outer, inner, to, ahead);
  });
}

// Visits nests that together reach the items from 0 to before `end`. The turns of a loop that lie
// wholly within those make one nest, and at most one turn on either side lies partly within.
template <typename Visit>
void Nest::clip(size_t depth, int64_t first, int64_t end, char* to, const Visit& visit) const {
  const Loop loop = depth < depth_ ? loops_[depth] : Loop{1, 1, 0};
  int64_t reach = 0;
  for (size_t i = depth + 1; i < depth_; ++i) reach += (loops_[i].count - 1) * loops_[i].from;
  if (first >= end || first + ((loop.count - 1) * loop.from) + reach < 0) return;
  const auto turns_below = [&](int64_t limit) {
    return std::min(divide_up(std::max<int64_t>(limit - first, 0), loop.from), loop.count);
  };
  const auto clip_turn = [&](int64_t turn) {
    clip(depth + 1, first + (turn * loop.from), end, to + (turn * loop.to), visit);
  };
  const int64_t begin = turns_below(0);
  const int64_t stop = turns_below(end - reach);
  if (begin > 0) clip_turn(begin - 1);
  if (stop > begin) {
    Nest whole;
    whole.add({stop - begin, loop.from, loop.to});
    for (size_t i = depth + 1; i < depth_; ++i) whole.add(loops_[i]);
    visit(whole, first + (begin * loop.from), to + (begin * loop.to));
  }
  if (stop >= begin && stop < loop.count) clip_turn(stop);
}

void Nest::gather_run(const std::function<const BlockView&()>& open, int64_t begin, int64_t end,
                      int64_t first, int64_t item_bytes, char* out) const {
  clip(kLeast, first - begin, end - begin, out, [&](const Nest& part, int64_t from, char* to) {
    part.gather(open(), from, item_bytes, to);
  });
}

}  // namespace shardsmith
