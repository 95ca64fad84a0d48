#include "tokenizer/words/cuts.h"

#include <algorithm>

namespace shardsmith::tokenizer {
namespace {

void allow(CutRule::Table& table, CutRule::Kinds before, CutRule::Kinds after) {
  for (const Kind first : before) {
    for (const Kind second : after) table[static_cast<int>(first)] |= 1 << static_cast<int>(second);
  }
}

}  // namespace

void CutRule::cut_between(Kinds before, Kinds after) { allow(between, before, after); }
void CutRule::cut_ahead_of_word(Kinds before, Kinds after) { allow(ahead_of_word, before, after); }

void CutRule::set_word_starts(Kinds kinds) {
  for (const Kind kind : kinds) word_starts[static_cast<int>(kind)] = 0xFF;
}

CutRule CutRule::by_vocabulary(const Joins* joins, bool cuts_between_others) {
  using enum Kind;
  CutRule rule;
  rule.set_veto(joins);
  const Kinds all = {kLetter, kDigit, kSpace, kNewline, kBlank, kApostrophe, kSlash, kOther};
  rule.cut_between({kDigit, kNewline, kBlank, kApostrophe, kSlash, kOther}, all);
  rule.cut_between({kLetter}, {kDigit, kSpace, kNewline, kBlank, kApostrophe, kSlash, kOther});
  if (!cuts_between_others) {
    rule.between[static_cast<int>(kOther)] &= ~(1 << static_cast<int>(kOther));
  }
  return rule;
}

void CutRule::set_veto(const Joins* joins) {
  veto = joins;
  const Categories categories;
  std::array<Kind, 256> kinds;
  for (uint32_t byte = 0; byte < kinds.size(); ++byte) {
    kinds[byte] = byte < 0x80 ? kind_of(byte, categories[byte]) : Kind::kOther;
  }
  for (uint32_t pair = 0; pair < 1 << 16; ++pair) {
    const std::array bytes = {static_cast<char>(pair), static_cast<char>(pair >> 8)};
    if (joins->bytes_may_join(&bytes[1])) allow(vetoed, {kinds[pair & 0xFF]}, {kinds[pair >> 8]});
  }
}

size_t find_cuts_plainly(const CutRule& rule, std::string_view text, size_t begin, CutList& cuts) {
  const Categories categories;
  const auto kind_at = [&](size_t at) {
    if (at == text.size()) return static_cast<int>(Kind::kUnsure);
    const uint32_t code = character_at(text, character_start(text, at)).code;
    const bool unread = code >= 0x80 && rule.veto != nullptr;
    return static_cast<int>(unread ? Kind::kOther : kind_of(code, categories[code]));
  };
  size_t count = 0;
  for (size_t at = std::max<size_t>(begin, 1); at < std::min(begin + kCutWindow, text.size());
       ++at) {
    if (is_continuation(text[at])) continue;
    const int before = kind_at(at - 1);
    const int allowed =
        rule.between[before] | (rule.ahead_of_word[before] & rule.word_starts[kind_at(at + 1)]);
    if ((allowed >> kind_at(at) & 1) == 0) continue;
    if (rule.veto == nullptr || !rule.veto->bytes_may_join(&text[at])) cuts[count++] = at - begin;
  }
  return count;
}

}  // namespace shardsmith::tokenizer
