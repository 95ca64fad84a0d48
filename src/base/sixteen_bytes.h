#pragma once

// Tests on sixteen bytes at once, in the SIMD that every processor has. For runs of text so short
// that a call to a kernel which is chosen at run time would cost more than it saves.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace shardsmith {

using SixteenBytes = uint8_t __attribute__((vector_size(16)));

inline SixteenBytes load_sixteen(const char* text) {
  SixteenBytes bytes;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

/// For the result of a comparison: the first place where it holds, or 16.
template <typename Answers>
size_t first_true(Answers answers) {
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(answers);
  if ((halves[0] | halves[1]) == 0) return sizeof answers;
  const int first = std::countr_zero(halves[0]);
  return (first + (first / 64 * std::countr_zero(halves[1]))) / 8;
}

}  // namespace shardsmith
