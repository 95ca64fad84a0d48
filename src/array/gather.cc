#include "array/gather.h"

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

}  // namespace shardsmith
