#include "dataset/arrays/numbers.h"

#include <algorithm>
#include <array>

namespace shardsmith {
namespace {

template <typename Word, typename Swap>
void swap_words(std::span<char> items, const Swap& swapped) {
  const int64_t count = std::ssize(items) / static_cast<int64_t>(sizeof(Word));
  char* const bytes = items.data();
  for (int64_t i = 0; i < count; ++i) {
    const Word word = swapped(item_at<Word>(bytes, i));
    std::memcpy(bytes + (i * sizeof(Word)), &word, sizeof(Word));
  }
}

}  // namespace

Dtype native_dtype(Dtype dtype) {
  if (is_real_number(dtype) || dtype.kind == 'M' || dtype.kind == 'm') dtype.big_endian = false;
  return dtype;
}

void to_native_order(const Dtype& dtype, std::span<char> items) {
  if (!dtype.big_endian || native_dtype(dtype).big_endian) return;
  if (dtype.bytes == 2)
    swap_words<uint16_t>(items, [](uint16_t x) { return __builtin_bswap16(x); });
  if (dtype.bytes == 4)
    swap_words<uint32_t>(items, [](uint32_t x) { return __builtin_bswap32(x); });
  if (dtype.bytes == 8)
    swap_words<uint64_t>(items, [](uint64_t x) { return __builtin_bswap64(x); });
}

void convert_numbers(const Dtype& from, const char* items, const Dtype& to, char* out,
                     int64_t count) {
  constexpr int64_t kAtOnce = 512;
  std::array<double, kAtOnce> wide{};
  for (int64_t first = 0; first < count; first += kAtOnce) {
    const int64_t some = std::min(kAtOnce, count - first);
    visit_number_type(from, [&]<typename Number>(Number) {
      for (int64_t i = 0; i < some; ++i)
        wide[i] = static_cast<double>(item_at<Number>(items, first + i));
    });
    visit_number_type(to, [&]<typename Number>(Number) {
      for (int64_t i = 0; i < some; ++i) {
        const auto value = static_cast<Number>(wide[i]);
        std::memcpy(out + ((first + i) * sizeof(Number)), &value, sizeof(Number));
      }
    });
  }
}

}  // namespace shardsmith
