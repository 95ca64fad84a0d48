#include "tokenizer/unicode/graphemes.h"

#include <cstdint>

#include "base/utf8.h"
#include "tokenizer/unicode/runs.h"

namespace shardsmith::tokenizer {
namespace {

#include "tokenizer/unicode/graphemes.inc"

// The last two are not in the table, since they alternate.
enum class Break : uint8_t {
  kAny,
  kCr,
  kLf,
  kControl,
  kExtend,
  kJoiner,
  kRegional,
  kPrepend,
  kSpacingMark,
  kL,
  kV,
  kT,
  kPictograph,
  kConsonant,
  kLv,
  kLvt,
};
constexpr uint8_t kLinkerBit = 0x80;
constexpr uint32_t kNonJoiner = 0x200C;

// What the characters so far would let the next one join.
enum class Sequence : uint8_t { kNone, kPictograph, kJoined, kConsonant, kLinked, kHalfFlag };

bool joins_cluster(Break before, Break after, Sequence sequence) {
  using enum Break;
  const auto is_control = [](Break kind) { return kind >= kCr && kind <= kControl; };
  if (is_control(before) || is_control(after)) return before == kCr && after == kLf;
  if (before == kPrepend) return true;
  switch (after) {
    case kExtend:
    case kJoiner:
    case kSpacingMark:
      return true;
    case kL:
    case kLv:
    case kLvt:
      return before == kL;
    case kV:
      return before == kL || before == kLv || before == kV;
    case kT:
      return before == kLv || before == kV || before == kLvt || before == kT;
    case kConsonant:
      return sequence == Sequence::kLinked;
    case kPictograph:
      return sequence == Sequence::kJoined;
    default:
      return after == kRegional && sequence == Sequence::kHalfFlag;
  }
}

Sequence continued(Sequence sequence, Break kind, uint32_t code, bool is_linker) {
  using enum Sequence;
  if (kind == Break::kPictograph) return kPictograph;
  if (kind == Break::kConsonant) return kConsonant;
  if (kind == Break::kRegional) return sequence == kHalfFlag ? kNone : kHalfFlag;
  if (kind != Break::kExtend && kind != Break::kJoiner) return kNone;
  if (sequence == kPictograph) return kind == Break::kJoiner ? kJoined : kPictograph;
  if ((sequence != kConsonant && sequence != kLinked) || code == kNonJoiner) return kNone;
  return is_linker ? kLinked : sequence;
}

}  // namespace

size_t grapheme_end(std::string_view text, size_t at) {
  static const RunTable breaks(kBreakRuns);
  Break before = Break::kAny;
  Sequence sequence = Sequence::kNone;
  for (const size_t start = at; at < text.size();) {
    const auto [code, length] = character_at(text, at);
    const uint8_t entry = breaks[code];
    auto kind = static_cast<Break>(entry & ~kLinkerBit);
    if (code >= 0xAC00 && code <= 0xD7A3) {
      kind = (code - 0xAC00) % 28 == 0 ? Break::kLv : Break::kLvt;
    }
    if (at > start && !joins_cluster(before, kind, sequence)) break;
    sequence = continued(sequence, kind, code, (entry & kLinkerBit) != 0);
    before = kind;
    at += length;
  }
  return at;
}

}  // namespace shardsmith::tokenizer
