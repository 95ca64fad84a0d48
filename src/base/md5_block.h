#pragma once

// The parts of MD5 (RFC 1321) that the plain and the multi-lane versions share.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/md5.h"

namespace shardsmith::md5_block {

constexpr size_t kBytes = 64;

using State = std::array<uint32_t, 4>;
constexpr State kInitialState = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};

/// floor(abs(sin(step + 1)) * 2^32)
constexpr std::array<uint32_t, 64> kSines = {
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};

constexpr int rotation(size_t step) {
  constexpr std::array kRotations = {7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21};
  return kRotations[(step / 16 * 4) + (step % 4)];
}

/// Which of a block's sixteen words a step adds.
constexpr size_t word(size_t step) {
  constexpr std::array<size_t, 4> kFirst = {0, 1, 5, 0};
  constexpr std::array<size_t, 4> kStride = {1, 5, 3, 7};
  return (kFirst[step / 16] + (kStride[step / 16] * step)) % 16;
}

/// The digest of `message`, given the state after its first `done` bytes, a multiple of kBytes.
Md5 finish(State state, std::string_view message, size_t done);

}  // namespace shardsmith::md5_block
