#include "tokenizer/unknowns.h"

#include <string>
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
  // Most texts have no run, which SIMD sees at once.
  const std::span<const uint32_t> all = ids.from(start);
  uint32_t runs = 0;
  for (size_t i = 1; i < all.size(); ++i) runs |= ((all[i - 1] ^ id) | (all[i] ^ id)) == 0 ? 1 : 0;
  if (runs == 0) return;
  const auto repeats = std::ranges::unique(
      ids.from(start), [this](uint32_t a, uint32_t b) { return a == id && b == id; });
  ids.resize(ids.size() - repeats.size());
}

}  // namespace shardsmith::tokenizer
