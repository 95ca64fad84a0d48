#include "tokenizer/unknowns.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "base/utf8.h"

namespace shardsmith::tokenizer {

void Unknowns::resolve(Ids& ids, size_t start) const {
  uint32_t bits = 0;
  for (const uint32_t symbol : ids.from(start)) bits |= symbol;
  if (bits < kUnknown) return;
  if (!falls_back_on_bytes) {
    const uint32_t unknown = id;
    for (uint32_t& symbol : ids.from(start)) symbol = symbol >= kUnknown ? unknown : symbol;
    return;
  }
  const std::vector<uint32_t> symbols(ids.from(start).begin(), ids.from(start).end());
  ids.resize(start);
  for (const uint32_t symbol : symbols) {
    if (symbol < kUnknown) {
      ids.push(symbol);
      continue;
    }
    std::string bytes;
    append_utf8(bytes, space_is_mark && symbol == kUnknown + ' ' ? 0x2581 : symbol - kUnknown);
    for (const char byte : bytes) ids.push(byte_ids[static_cast<uint8_t>(byte)]);
  }
}

void Unknowns::fuse(Ids& ids, size_t start) const {
  if (!fuses()) return;
  constexpr size_t kBlock = 16;
  const uint32_t unknown = id;
  const std::span<uint32_t> all = ids.from(start);
  if (all.empty()) return;
  // What is written trails what is read, and never changes the id before the next to be read.
  size_t kept = 1;
  for (size_t at = 1; at < all.size();) {
    const size_t end = std::min(at + kBlock, all.size());
    const auto repeats = [&](size_t i) {
      return ((all[i - 1] ^ unknown) | (all[i] ^ unknown)) == 0;
    };
    // Most blocks have no run, which SIMD sees at once.
    uint32_t runs = 0;
    for (size_t i = at; i < end; ++i) runs += repeats(i) ? 1 : 0;
    if (runs == 0) {
      std::memmove(&all[kept], &all[at], (end - at) * sizeof(uint32_t));
      kept += end - std::exchange(at, end);
    }
    for (; at < end; ++at) {
      if (!repeats(at)) all[kept++] = all[at];
    }
  }
  ids.resize(start + kept);
}

}  // namespace shardsmith::tokenizer
