#include "formats/numpy/byte_order.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace shardsmith {
namespace {

template <size_t kBytes>
void swap_each(const char* from, int64_t count, char* to) {
  using Word = std::conditional_t<kBytes == 2, uint16_t, uint32_t>;
  constexpr size_t kWords = kBytes / sizeof(Word);
  for (int64_t i = 0; i < count; ++i) {
    std::array<Word, kWords> words;
    std::memcpy(words.data(), from + (i * kBytes), kBytes);
    for (size_t w = 0; w < kWords; ++w) {
      Word word = words[kWords - 1 - w];
      if constexpr (kBytes == 2) {
        word = __builtin_bswap16(word);
      } else {
        word = __builtin_bswap32(word);
      }
      std::memcpy(to + (i * kBytes) + (w * sizeof word), &word, sizeof word);
    }
  }
}

}  // namespace

int64_t word_bytes(const Dtype& dtype) {
  if (dtype.kind == 'S' || dtype.kind == 'V') return 1;
  if (dtype.kind == 'U') return 4;
  return dtype.kind == 'c' ? dtype.bytes / 2 : dtype.bytes;
}

void swap_bytes(const char* from, int64_t count, int64_t width, char* to) {
  if (width == 2) return swap_each<2>(from, count, to);
  if (width == 4) return swap_each<4>(from, count, to);
  if (width == 8) return swap_each<8>(from, count, to);
  if (width == 16) return swap_each<16>(from, count, to);
  if (from != to) std::copy_n(from, count * width, to);
}

void swap_words(std::span<char> bytes, int64_t width) {
  if (width > 1) swap_bytes(bytes.data(), std::ssize(bytes) / width, width, bytes.data());
}

bool has_big_endian_part(const Dtype& dtype) {
  return (dtype.big_endian && word_bytes(dtype) > 1) ||
         std::ranges::any_of(dtype.fields, has_big_endian_part, &Dtype::Field::type);
}

Dtype native_dtype(Dtype dtype) {
  dtype.big_endian = false;
  for (Dtype::Field& field : dtype.fields) field.type = native_dtype(std::move(field.type));
  return dtype;
}

void to_native_order(const Dtype& dtype, const char* from, int64_t count, char* to) {
  if (dtype.fields.empty()) {
    const int64_t width = dtype.big_endian ? word_bytes(dtype) : 1;
    return swap_bytes(from, count * (dtype.bytes / width), width, to);
  }
  swap_bytes(from, count * dtype.bytes, 1, to);
  for (const Dtype::Field& field : dtype.fields) {
    if (!has_big_endian_part(field.type)) continue;
    for (int64_t i = 0; i < count; ++i) {
      char* const place = to + (i * dtype.bytes) + field.offset;
      to_native_order(field.type, place, volume(field.shape), place);
    }
  }
}

}  // namespace shardsmith
