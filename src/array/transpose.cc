// A square at a time passes through a buffer, so that both sides touch each cache line once. Going
// straight would not do: rows that are a power of two apart evict each other.

#include "array/transpose.h"

#include <algorithm>
#include <array>

#include "array/gather.h"
#include "base/thread_pool.h"

namespace shardsmith {
namespace {

constexpr int64_t kSquareSide = 64;
constexpr int64_t kLargestTransposedItem = 8;

void copy_square(const char* from, Loop read, Loop written, int64_t item_bytes, char* to,
                 Nest& nest) {
  std::array<char, kSquareSide*(kSquareSide + 1) * kLargestTransposedItem> square;
  const int64_t row_bytes = (kSquareSide + 1) * item_bytes;
  nest.clear();
  nest.add({written.count, written.from, row_bytes});
  nest.add({read.count, read.from, item_bytes});
  nest.copy(from, item_bytes, square.data());
  nest.clear();
  nest.add({read.count, item_bytes, read.to});
  nest.add({written.count, row_bytes, written.to});
  nest.copy(square.data(), item_bytes, to);
}

}  // namespace

bool copy_transposed(const ArrayStore::Strided& items, int64_t item_bytes,
                     const Selection& selection, char* out, int threads) {
  constexpr int64_t kJobBytes = 1 << 20;
  if (item_bytes > kLargestTransposedItem || selection.bytes < 32 << 10) return false;
  const char* first = items.data;
  std::vector<Loop> loops;
  for (size_t i = 0; i < selection.axes.size(); ++i) {
    const Selection::Axis& axis = selection.axes[i];
    if (!axis.picks.empty()) return false;
    first += axis.start * items.strides[i];
    if (axis.count > 1) loops.push_back({axis.count, axis.step * items.strides[i], axis.stride});
  }
  const auto read = std::ranges::min_element(loops, {}, [](Loop l) { return std::abs(l.from); });
  const auto written = std::ranges::min_element(loops, {}, [](Loop l) { return std::abs(l.to); });
  if (read == written || read->from == 0 || std::min(read->count, written->count) < 8) return false;

  // How often each loop turns, with those two going a square at a time.
  Shape turns;
  for (const Loop& loop : loops)
    turns.push_back(divide_up(loop.count, &loop == &*read || &loop == &*written ? kSquareSide : 1));
  const int64_t squares = volume(turns);
  const int64_t each = divide_up(squares, divide_up(selection.bytes, kJobBytes));
  parallel_for(divide_up(squares, each), threads, [&](size_t job) {
    const int64_t begin = static_cast<int64_t>(job) * each;
    Shape position = position_of(begin, turns);
    Nest nest;
    for (int64_t left = std::min(each, squares - begin); left > 0; --left) {
      const char* from = first;
      char* to = out + selection.offset;
      std::array<Loop, 2> sides = {*read, *written};
      for (size_t i = 0; i < loops.size(); ++i) {
        const bool is_side = &loops[i] == &*read || &loops[i] == &*written;
        const int64_t start = position[i] * (is_side ? kSquareSide : 1);
        from += start * loops[i].from;
        to += start * loops[i].to;
        if (is_side)
          sides[&loops[i] == &*read ? 0 : 1].count = std::min(kSquareSide, loops[i].count - start);
      }
      copy_square(from, sides[0], sides[1], item_bytes, to, nest);
      next_position(position, turns);
    }
  });
  return true;
}

}  // namespace shardsmith
