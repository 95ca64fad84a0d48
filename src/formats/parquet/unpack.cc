#include "formats/parquet/unpack.h"

#include <array>
#include <cstring>
#include <utility>

namespace shardsmith::pages {
namespace {

// With the width known, each value is one load, a shift and a mask, and no step waits for another.
template <size_t kWidth>
void unpack_width(const char* __restrict from, int64_t groups, uint32_t* __restrict to) {
  for (; groups > 0; --groups, from += kWidth, to += 8) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      uint64_t word = 0;
      std::memcpy(&word, from + (i * kWidth / 8), sizeof word);
      to[i] = static_cast<uint32_t>((word >> (i * kWidth % 8)) & ((uint64_t{1} << kWidth) - 1));
    }
  }
}

template <size_t... kWidths>
constexpr auto unpack_kernels(std::index_sequence<kWidths...> /*widths*/) {
  return std::array{unpack_width<kWidths>...};
}

}  // namespace

void unpack_groups(const char* from, int64_t width, int64_t groups, uint32_t* to) {
  static constexpr auto kKernels = unpack_kernels(std::make_index_sequence<33>());
  kKernels[width](from, groups, to);
}

}  // namespace shardsmith::pages
