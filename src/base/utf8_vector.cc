// Whether a byte is in order depends only on the three before it. So a vector of them is checked at
// once, with no state between vectors.

#include <algorithm>
#include <array>

#include "base/text.h"

#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/utf8_vector.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardsmith::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kContext = 3;
constexpr size_t kBlock = 64;

// `bytes` starts with the context.
HWY_INLINE bool is_utf8_block(const uint8_t* bytes) {
  const hn::ScalableTag<uint8_t> tag;
  const auto all = [&](uint8_t value) HWY_ATTR { return hn::Set(tag, value); };
  auto bits = hn::Zero(tag);
  for (size_t at = 0; at < kBlock; at += hn::Lanes(tag)) {
    bits = hn::Or(bits, hn::Or(hn::LoadU(tag, bytes + at), hn::LoadU(tag, bytes + at + kContext)));
  }
  if (hn::AllFalse(tag, hn::TestBit(bits, all(0x80)))) return true;

  auto faults = hn::FirstN(tag, 0);
  for (size_t at = 0; at < kBlock; at += hn::Lanes(tag)) {
    const auto byte = hn::LoadU(tag, bytes + at + 3);
    const auto last = hn::LoadU(tag, bytes + at + 2);
    const auto must_continue =
        hn::Or(hn::Gt(last, all(0xBF)), hn::Or(hn::Gt(hn::LoadU(tag, bytes + at + 1), all(0xDF)),
                                               hn::Gt(hn::LoadU(tag, bytes + at), all(0xEF))));
    faults = hn::Or(faults, hn::Xor(must_continue, hn::Eq(hn::And(byte, all(0xC0)), all(0x80))));
    // Encodings that are too long, surrogates, and codes past U+10FFFF.
    faults = hn::Or(faults, hn::Eq(hn::And(byte, all(0xFE)), all(0xC0)));
    faults = hn::Or(faults, hn::Gt(byte, all(0xF4)));
    faults =
        hn::Or(faults, hn::Eq(last, hn::IfThenElse(hn::Gt(byte, all(0x9F)), all(0xED), all(0xE0))));
    faults =
        hn::Or(faults, hn::Eq(last, hn::IfThenElse(hn::Gt(byte, all(0x8F)), all(0xF4), all(0xF0))));
  }
  return hn::AllFalse(tag, faults);
}

bool check_utf8(std::string_view text) {
  const auto* const bytes = reinterpret_cast<const uint8_t*>(text.data());
  // The last block has at least one zero after the text, which shows a character that is cut off.
  for (size_t at = 0; at <= text.size(); at += kBlock) {
    if (at > 0 && at + kBlock <= text.size()) {
      if (!is_utf8_block(bytes + at - kContext)) return false;
      continue;
    }
    std::array<uint8_t, kContext + kBlock> padded{};
    const size_t before = std::min(at, kContext);
    std::copy(bytes + at - before, bytes + std::min(at + kBlock, text.size()),
              padded.begin() + kContext - before);
    if (!is_utf8_block(padded.data())) return false;
  }
  return true;
}

}  // namespace shardsmith::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardsmith {

HWY_EXPORT(check_utf8);

bool is_utf8(std::string_view text) {
  // Most short texts are ASCII, and padding them to a block would take longer than this.
  constexpr size_t kShort = 32;
  const auto is_ascii = [](char byte) { return static_cast<uint8_t>(byte) < 0x80; };
  if (text.size() <= kShort && std::ranges::all_of(text, is_ascii)) return true;
  return HWY_DYNAMIC_DISPATCH(check_utf8)(text);
}

}  // namespace shardsmith
#endif
