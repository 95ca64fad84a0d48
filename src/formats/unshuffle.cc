// Interleaving the bytes of the first half of K vectors with those of the second, log2(K) times
// over, turns K planes into items. The work is bound by memory, so the 16-byte vectors that every
// processor has are enough, and short rows can afford a call. Rows are too short and too far
// apart for the processor to foresee, so those that come next are prefetched.

#include "formats/unshuffle.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace shardsmith {
namespace {

using Vector = char __attribute__((vector_size(16)));

template <int kBytes>
[[gnu::always_inline]] inline void interleave(std::array<Vector, kBytes>& vectors) {
#pragma GCC unroll 4
  for (int round = 1; round < kBytes; round *= 2) {
    const std::array<Vector, kBytes> old = vectors;
#pragma GCC unroll 8
    for (int i = 0; i < kBytes / 2; ++i) {
      const Vector a = old[i];
      const Vector b = old[i + (kBytes / 2)];
      vectors[2 * i] =
          __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      vectors[(2 * i) + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                                     29, 14, 30, 15, 31);
    }
  }
}

// Rows of at least kWidth neighbouring items. A row's last step overlaps the one before it.
template <int kBytes, int kWidth>
void dense_rows(std::span<const Plane> planes, int64_t first, Loop outer, int64_t count, char* out,
                Loop ahead) {
  // A run is read from a vector of its byte, at an offset that its mask keeps at zero.
  std::array<Vector, kBytes> runs;
  std::array<const char*, kBytes> sources;
  std::array<int64_t, kBytes> masks;
  std::array<const char*, kBytes> stored;
  int stored_count = 0;
  for (int i = 0; i < kBytes; ++i) {
    if (planes[i].bytes != nullptr) stored[stored_count++] = planes[i].bytes;
    runs[i] = Vector{} + planes[i].run;
    sources[i] =
        planes[i].bytes != nullptr ? planes[i].bytes : reinterpret_cast<const char*>(&runs[i]);
    masks[i] = planes[i].bytes != nullptr ? -1 : 0;
  }
  for (int64_t row = 0; row < outer.count; ++row, first += outer.from) {
    __builtin_prefetch(out + (row * outer.to) + (count * kBytes) - 1 + ahead.to, 1);
    for (int i = 0; i < stored_count; ++i) __builtin_prefetch(stored[i] + first + ahead.from);
    for (int64_t done = 0; done < count; done += kWidth) {
      const int64_t at = std::min(done, count - kWidth);
      std::array<Vector, kBytes> vectors;
#pragma GCC unroll 16
      for (int i = 0; i < kBytes; ++i) {
        const char* const source = sources[i] + ((first + at) & masks[i]);
        vectors[i] = Vector{};
        std::memcpy(&vectors[i], source, kWidth);
      }
      interleave<kBytes>(vectors);
      char* const to = out + (row * outer.to) + (at * kBytes);
#pragma GCC unroll 4
      for (int i = 0; i < kWidth * kBytes; i += 64) __builtin_prefetch(to + ahead.to + i, 1);
#pragma GCC unroll 16
      for (int i = 0; i * 16 < kWidth * kBytes; ++i) {
        std::memcpy(to + (16 * i), &vectors[i], std::min(16, kWidth * kBytes));
      }
    }
  }
}

// What an item of up to eight bytes is made of: the bytes of its runs, and its other planes.
template <typename Item>
struct ItemParts {
  Item runs = 0;
  std::array<const uint8_t*, sizeof(Item)> sources;
  std::array<Item, sizeof(Item)> weights;
  size_t stored = 0;
};

// Items far apart. Runs cost nothing, being put into every item beforehand.
template <typename Item, size_t kStored = sizeof(Item)>
void sparse_rows(const ItemParts<Item> parts, int64_t first, Loop outer, Loop inner, char* out,
                 Loop ahead) {
  if constexpr (kStored > 0) {
    if (parts.stored < kStored)
      return sparse_rows<Item, kStored - 1>(parts, first, outer, inner, out, ahead);
  }
  for (int64_t row = 0; row < outer.count; ++row, first += outer.from) {
    for (int64_t i = 0; i < inner.count; ++i) {
      const int64_t at = first + (i * inner.from);
      char* const to = out + (row * outer.to) + (i * inner.to);
      Item item = parts.runs;
#pragma GCC unroll 8
      for (size_t k = 0; k != kStored; ++k) {
        __builtin_prefetch(parts.sources[k] + at + ahead.from, 0, 2);
        item |= parts.sources[k][at] * parts.weights[k];
      }
      __builtin_prefetch(to + ahead.to, 1);
      std::memcpy(to, &item, sizeof item);
    }
  }
}

template <typename Item>
ItemParts<Item> parts_of(std::span<const Plane> planes) {
  ItemParts<Item> parts{};
  for (size_t i = 0; i < sizeof(Item); ++i) {
    const Item weight = Item{1} << (8 * i);
    if (planes[i].bytes == nullptr) {
      parts.runs |= static_cast<uint8_t>(planes[i].run) * weight;
    } else {
      parts.sources[parts.stored] = reinterpret_cast<const uint8_t*>(planes[i].bytes);
      parts.weights[parts.stored++] = weight;
    }
  }
  return parts;
}

template <int kBytes, typename Item>
void rows(std::span<const Plane> planes, int64_t first, Loop outer, Loop inner, char* out,
          Loop ahead) {
  const int64_t dense = inner.from == 1 && inner.to == kBytes ? inner.count : 0;
  if (dense >= 16) return dense_rows<kBytes, 16>(planes, first, outer, dense, out, ahead);
  if (dense >= 8) return dense_rows<kBytes, 8>(planes, first, outer, dense, out, ahead);
  if (dense >= 4) return dense_rows<kBytes, 4>(planes, first, outer, dense, out, ahead);
  if (sizeof(Item) == kBytes)
    return sparse_rows(parts_of<Item>(planes), first, outer, inner, out, ahead);
  unshuffle_plainly(planes, first, outer, inner, out);
}

}  // namespace

void unshuffle(std::span<const Plane> planes, int64_t first, Loop outer, Loop inner, char* out,
               Loop ahead) {
  switch (planes.size()) {
    case 2:
      return rows<2, uint16_t>(planes, first, outer, inner, out, ahead);
    case 4:
      return rows<4, uint32_t>(planes, first, outer, inner, out, ahead);
    case 8:
      return rows<8, uint64_t>(planes, first, outer, inner, out, ahead);
    case 16:
      return rows<16, uint64_t>(planes, first, outer, inner, out, ahead);
    default:
      return unshuffle_plainly(planes, first, outer, inner, out);
  }
}

void unshuffle_plainly(std::span<const Plane> planes, int64_t first, Loop outer, Loop inner,
                       char* out) {
  for (int64_t row = 0; row < outer.count; ++row, first += outer.from) {
    for (size_t byte = 0; byte < planes.size(); ++byte) {
      const Plane plane = planes[byte];
      char* const to = out + (row * outer.to) + byte;
      for (int64_t i = 0; i < inner.count; ++i) {
        to[i * inner.to] =
            plane.bytes != nullptr ? plane.bytes[first + (i * inner.from)] : plane.run;
      }
    }
  }
}

void unshuffle_all(std::span<const char> shuffled, int64_t item_bytes, char* out) {
  const int64_t items = std::ssize(shuffled) / item_bytes;
  std::vector<Plane> planes(items > 0 ? item_bytes : 0);
  for (int64_t i = 0; i < std::ssize(planes); ++i) planes[i] = {&shuffled[i * items], 0};
  unshuffle(planes, 0, {}, {items, 1, item_bytes}, out);
  std::ranges::copy(shuffled.subspan(items * item_bytes), out + (items * item_bytes));
}

}  // namespace shardsmith
