// Two passes over a window. The first writes each byte's kind, with the high bit set on the later
// bytes of a character. The second looks neighbouring kinds up in the rule's 16-byte tables.

#include <algorithm>
#include <bit>
#include <cstring>

#include "tokenizer/words/cuts.h"

#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenizer/words/cuts_vector.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardsmith::tokenizer::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

size_t list_cuts(const CutRule& rule, std::string_view text, size_t begin, CutList& cuts) {
  return find_cuts_plainly(rule, text, begin, cuts);
}

#else

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<int8_t>;
using Vector = hn::Vec<Tag>;

constexpr size_t kLanes = hn::MaxLanes(Tag());
constexpr size_t kBlock = 64;
constexpr int8_t kLater = INT8_MIN;

HWY_INLINE Vector all(int8_t value) { return hn::Set(Tag(), value); }
HWY_INLINE Vector all(Kind kind) { return all(static_cast<int8_t>(kind)); }

HWY_INLINE Vector load_table(const CutRule::Table& table) {
  alignas(16) int8_t aligned[16];
  std::memcpy(aligned, table.data(), sizeof aligned);
  return hn::LoadDup128(Tag(), aligned);
}

HWY_INLINE uint64_t bits_of(hn::Mask<Tag> mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(Tag(), mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

HWY_INLINE hn::Mask<Tag> within(Vector bytes, char first, char last) {
  return hn::And(hn::Gt(bytes, all(first - 1)), hn::Lt(bytes, all(last + 1)));
}

// Returns a bit for each byte that starts a character outside ASCII.
HWY_INLINE uint64_t classify_block(const char* text, int8_t* kinds) {
  uint64_t leads = 0;
  for (size_t at = 0; at < kBlock; at += kLanes) {
    const Vector bytes = hn::LoadU(Tag(), reinterpret_cast<const int8_t*>(text) + at);
    const auto is = [&](char c) HWY_ATTR { return hn::Eq(bytes, all(c)); };
    Vector kind = hn::IfThenElse(is('/'), all(Kind::kSlash), all(Kind::kOther));
    kind = hn::IfThenElse(is('\''), all(Kind::kApostrophe), kind);
    kind = hn::IfThenElse(within(bytes, '\t', '\r'), all(Kind::kBlank), kind);
    kind = hn::IfThenElse(hn::Or(is('\r'), is('\n')), all(Kind::kNewline), kind);
    kind = hn::IfThenElse(is(' '), all(Kind::kSpace), kind);
    kind = hn::IfThenElse(within(bytes, '0', '9'), all(Kind::kDigit), kind);
    kind = hn::IfThenElse(within(hn::Or(bytes, all(0x20)), 'a', 'z'), all(Kind::kLetter), kind);
    const auto later = hn::Lt(bytes, all(-0x40));
    hn::StoreU(hn::Or(kind, hn::IfThenElseZero(later, all(kLater))), Tag(), kinds + at);
    leads |= bits_of(hn::AndNot(later, hn::Lt(bytes, all(0)))) << at;
  }
  return leads;
}

// Fills in `kinds` from one before the window to one after it.
HWY_INLINE void classify(std::string_view text, size_t begin, size_t length, bool reads_unicode,
                         int8_t* kinds) {
  uint64_t leads[kCutWindow / kBlock];
  size_t blocks = 0;
  for (size_t at = 0; at < length; at += kBlock) {
    char tail[kBlock];
    const char* block = &text[begin + at];
    if (length - at < kBlock) {
      std::memset(tail, 0, kBlock);
      block = static_cast<const char*>(std::memcpy(tail, block, length - at));
    }
    leads[blocks++] = classify_block(block, kinds + at);
  }
  const Categories categories;
  const auto read_character = [&](size_t at) HWY_ATTR {
    const Character character = character_at(text, at);
    const auto kind = static_cast<int8_t>(character.code < 0x80 || reads_unicode
                                              ? kind_of(character.code, categories[character.code])
                                              : Kind::kOther);
    int8_t* const place = kinds + static_cast<ptrdiff_t>(at - begin);
    // A byte in the middle keeps its flag, and only the last is ever asked for its kind.
    place[character.length - 1] = static_cast<int8_t>(kind | kLater);
    place[0] = kind;
  };
  kinds[-1] = kinds[length] = static_cast<int8_t>(Kind::kUnsure);
  if (begin > 0) read_character(character_start(text, begin - 1));
  for (size_t block = 0; reads_unicode && block < blocks; ++block) {
    for (uint64_t bits = leads[block]; bits != 0; bits &= bits - 1) {
      read_character(begin + (block * kBlock) + std::countr_zero(bits));
    }
  }
  if (begin + length < text.size()) read_character(character_start(text, begin + length));
}

size_t list_cuts(const CutRule& rule, std::string_view text, size_t begin, CutList& cuts) {
  const size_t length = std::min(kCutWindow, text.size() - begin);
  alignas(kBlock) int8_t storage[kBlock + kCutWindow + kBlock];
  int8_t* const kinds = storage + kBlock;
  kinds[(length + kBlock - 1) / kBlock * kBlock] = 0;
  classify(text, begin, length, rule.veto == nullptr, kinds);

  const Vector bit_of_kind = load_table({1, 2, 4, 8, 16, 32, 64, 128});
  const Vector between = load_table(rule.between);
  const Vector ahead_of_word = load_table(rule.ahead_of_word);
  const Vector word_starts = load_table(rule.word_starts);
  const Vector vetoed = load_table(rule.vetoed);
  size_t count = 0;
  for (size_t block = 0; block < length; block += kBlock) {
    uint64_t bits = 0;
    uint64_t doubtful = 0;
    for (size_t at = 0; at < kBlock; at += kLanes) {
      const int8_t* const here = kinds + block + at;
      const Vector before = hn::And(hn::LoadU(Tag(), here - 1), all(0x0F));
      const Vector word = hn::TableLookupBytesOr0(word_starts, hn::LoadU(Tag(), here + 1));
      const Vector allowed = hn::Or(hn::TableLookupBytes(between, before),
                                    hn::And(hn::TableLookupBytes(ahead_of_word, before), word));
      const Vector after = hn::TableLookupBytesOr0(bit_of_kind, hn::LoadU(Tag(), here));
      bits |= bits_of(hn::Ne(hn::And(allowed, after), all(0))) << at;
      doubtful |= bits_of(hn::Ne(hn::And(hn::TableLookupBytes(vetoed, before), after), all(0)))
                  << at;
    }
    if (length - block < kBlock) bits &= (uint64_t{1} << (length - block)) - 1;
    if (begin + block == 0) bits &= ~uint64_t{1};
    for (doubtful &= bits; doubtful != 0; doubtful &= doubtful - 1) {
      const int place = std::countr_zero(doubtful);
      bits ^= uint64_t{rule.veto->bytes_may_join(&text[begin + block + place])} << place;
    }
    // Sixteen are written whether or not there are so many, which spares a branch on each.
    uint16_t* next = &cuts[count];
    count += std::popcount(bits);
    for (; bits != 0; next += 16) {
      for (int i = 0; i < 16; ++i, bits &= bits - 1) next[i] = block + std::countr_zero(bits);
    }
  }
  return count;
}

#endif

}  // namespace shardsmith::tokenizer::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardsmith::tokenizer {

HWY_EXPORT(list_cuts);

size_t find_cuts(const CutRule& rule, std::string_view text, size_t begin, CutList& cuts) {
  return HWY_DYNAMIC_DISPATCH(list_cuts)(rule, text, begin, cuts);
}

}  // namespace shardsmith::tokenizer
#endif
