// Whether a byte is in order depends only on the three before it. So the loop over a block has no
// state and no branch, and the compiler turns it into SIMD.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "base/text.h"

namespace shardsmith {
namespace {

constexpr size_t kUtf8Context = 3;
constexpr size_t kUtf8Block = 64;

// `bytes` starts with the context.
bool is_utf8_block(const uint8_t* bytes) {
  uint64_t bits = 0;
  std::memcpy(&bits, bytes, sizeof bits);
  for (size_t i = kUtf8Context; i < kUtf8Context + kUtf8Block; i += sizeof bits) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + i, sizeof word);
    bits |= word;
  }
  if ((bits & 0x8080808080808080) == 0) return true;

  uint8_t faults = 0;
  for (size_t i = kUtf8Context; i < kUtf8Context + kUtf8Block; ++i) {
    const uint8_t byte = bytes[i];
    const uint8_t last = bytes[i - 1];
    const bool must_continue = (last >= 0xC0) | (bytes[i - 2] >= 0xE0) | (bytes[i - 3] >= 0xF0);
    const bool is_too_long = ((byte & 0xFE) == 0xC0) | ((last == 0xE0) & (byte < 0xA0)) |
                             ((last == 0xF0) & (byte < 0x90));
    const bool is_no_character =
        (byte > 0xF4) | ((last == 0xED) & (byte >= 0xA0)) | ((last == 0xF4) & (byte >= 0x90));
    faults |= (must_continue != ((byte & 0xC0) == 0x80)) | is_too_long | is_no_character;
  }
  return faults == 0;
}

}  // namespace

bool is_utf8(std::string_view text) {
  const auto* const bytes = reinterpret_cast<const uint8_t*>(text.data());
  // The last block has at least one zero after the text, which shows a character that is cut off.
  for (size_t at = 0; at <= text.size(); at += kUtf8Block) {
    if (at > 0 && at + kUtf8Block <= text.size()) {
      if (!is_utf8_block(bytes + at - kUtf8Context)) return false;
      continue;
    }
    std::array<uint8_t, kUtf8Context + kUtf8Block> padded{};
    const size_t before = std::min(at, kUtf8Context);
    std::copy(bytes + at - before, bytes + std::min(at + kUtf8Block, text.size()),
              padded.begin() + kUtf8Context - before);
    if (!is_utf8_block(padded.data())) return false;
  }
  return true;
}

}  // namespace shardsmith
