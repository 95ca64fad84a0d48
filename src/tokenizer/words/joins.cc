#include "tokenizer/words/joins.h"

#include <algorithm>

#include "base/text.h"

namespace shardsmith::tokenizer {

void Joins::add_token(std::string_view token) {
  for (size_t at = 1; at < token.size(); ++at) {
    if (is_continuation(token[at])) continue;
    uint8_t& answer = bytes_[index_of(&token[at])];
    const size_t start = character_start(token, at - 1);
    size_t end = at + 1;
    while (end < token.size() && is_continuation(token[end])) ++end;
    if (answer == kMaybe || end - start == 2 || !is_utf8(token.substr(start, end - start))) {
      answer = kMaybe;
      continue;
    }
    answer = kAskCharacters;
    characters_[slot_of(character_at(token, start).code, character_at(token, at).code)] = true;
  }
}

void Joins::add_dropped(uint8_t byte) {
  for (size_t other = 0; other < 256; ++other) {
    bytes_[byte | other << 8] = bytes_[other | size_t{byte} << 8] = kMaybe;
  }
  // Tokens no longer show which characters they came from.
  if (is_continuation(static_cast<char>(byte))) std::ranges::fill(bytes_, kMaybe);
}

}  // namespace shardsmith::tokenizer
