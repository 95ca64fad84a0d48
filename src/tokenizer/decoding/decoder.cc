#include "tokenizer/decoding/decoder.h"

#include <utility>

#include "base/text.h"
#include "base/utf8.h"

namespace shardsmith::tokenizer {
namespace {

// How many bytes of the text could start a character, and how many that character would have.
std::pair<size_t, size_t> measure_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {1, 0};
  const size_t length = 2 + size_t{lead >= 0xE0} + size_t{lead >= 0xF0};
  // These rule out overlong forms, surrogates, and codes past U+10FFFF.
  const int lowest = lead == 0xE0 ? 0xA0 : (lead == 0xF0 ? 0x90 : 0x80);
  const int highest = lead == 0xED ? 0x9F : (lead == 0xF4 ? 0x8F : 0xBF);
  const int second = text.size() > 1 ? static_cast<uint8_t>(text[1]) : 0;
  if (second < lowest || second > highest) return {1, length};
  size_t present = 2;
  while (present < length && present < text.size() && is_continuation(text[present])) ++present;
  return {present, length};
}

}  // namespace

void fail_unknown_id(int64_t id) {
  fail<RangeError>("the tokenizer has no token with the id {}", id);
}

std::vector<std::string_view> texts_of_ids(const TokenTexts& tokens, std::span<const uint32_t> ids,
                                           const TokenDecodeOptions& options) {
  const bool skips = options.skip_special_tokens.value_or(false);
  std::vector<std::string_view> texts;
  texts.reserve(ids.size());
  for (const uint32_t id : ids) {
    const auto token = tokens.find(id);
    if (token == tokens.end()) fail_unknown_id(id);
    if (!skips || !token->second.is_special) texts.emplace_back(token->second.text);
  }
  return texts;
}

std::string with_replacement_characters(std::string bytes, Fault fault) {
  if (is_utf8(bytes)) return bytes;
  std::string text;
  for (std::string_view rest = bytes; !rest.empty();) {
    const auto [present, length] = measure_character(rest);
    text += present == length ? rest.substr(0, length) : "\xEF\xBF\xBD";
    rest.remove_prefix(present == length || fault == Fault::kUnfinishedCharacter ? present : 1);
  }
  return text;
}

Decoder byte_decoder(TokenTexts tokens) {
  return [tokens = std::move(tokens)](std::span<const uint32_t> ids,
                                      const TokenDecodeOptions& options) {
    std::string bytes;
    for (const std::string_view token : texts_of_ids(tokens, ids, options)) bytes += token;
    return with_replacement_characters(std::move(bytes), Fault::kUnfinishedCharacter);
  };
}

}  // namespace shardsmith::tokenizer
