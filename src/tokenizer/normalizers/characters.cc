#include <bit>

#include "base/utf8.h"
#include "tokenizer/normalizers/normalizers.h"
#include "tokenizer/normalizers/steps.h"

namespace shardsmith::tokenizer {
namespace {

// becomes(code, character, write) writes what a character becomes.
template <typename Usual, typename Becomes>
Rewrite by_character(Usual usual, Becomes becomes) {
  return [=](std::string_view text, std::string& storage) {
    return rewrite_in_steps(
        text, storage, [&](const char*, SixteenBytes& bytes) { return usual(bytes); },
        [&](size_t at, const auto& write) {
          const auto [code, length] = character_at(text, at);
          becomes(code, std::string_view(&text[at], length), write);
          return length;
        });
  };
}

// The blocks of ideographs that BERT knows, with the gap that tokenizers has before U+2B920.
bool is_chinese(uint32_t code) {
  const auto within = [&](uint32_t begin, uint32_t end) { return code >= begin && code < end; };
  if (code < 0x20000)
    return within(0x4E00, 0xA000) || within(0x3400, 0x4DC0) || within(0xF900, 0xFB00);
  return code < 0x2A6E0 || within(0x2A700, 0x2B820) || within(0x2B920, 0x2CEB0) ||
         within(0x2F800, 0x2FA20);
}

constexpr auto kKeepsAscii = [](SixteenBytes& bytes) { return bytes >= 0x80; };

constexpr auto kSpacesNewlines = [](SixteenBytes& bytes) {
  bytes += std::bit_cast<SixteenBytes>(bytes == '\n') & (' ' - '\n');
  return bytes - ' ' > '~' - ' ';
};

}  // namespace

Rewrite bert_cleaning(bool cleans, bool spaces_chinese) {
  const auto becomes = [=, traits = Traits()](uint32_t code, auto character, const auto& write) {
    if (cleans && traits.has(code, Trait::kUnclean)) return;
    const bool spaced = spaces_chinese && is_chinese(code);
    if (spaced) write(" ");
    write(cleans && traits.has(code, Trait::kWhite) ? " " : character);
    if (spaced) write(" ");
  };
  return cleans ? by_character(kSpacesNewlines, becomes) : by_character(kKeepsAscii, becomes);
}

Rewrite lowering_case() {
  return by_character(
      [](SixteenBytes& bytes) {
        bytes |= std::bit_cast<SixteenBytes>(bytes - 'A' < 26) & 0x20;
        return bytes >= 0x80;
      },
      [traits = Traits()](uint32_t code, auto character, const auto& write) {
        write(traits.has(code, Trait::kHasLowerCase) ? lower_case_of(code) : character);
      });
}

Rewrite removing(Trait trait) {
  return by_character(kKeepsAscii,
                      [trait, traits = Traits()](uint32_t code, auto character, const auto& write) {
                        if (!traits.has(code, trait)) write(character);
                      });
}

Rewrite nmt_cleaning() {
  return by_character(kSpacesNewlines, [](uint32_t code, auto character, const auto& write) {
    constexpr std::u32string_view kSpaces =
        U"\t\n\f\r\u1680\u200B\u200C\u200D\u200E\u200F\u2028\u2029\u2581\uFEFF\uFFFD";
    if (kSpaces.find(code) != std::u32string_view::npos) {
      write(" ");
    } else if (code == 0 || (code >= ' ' && code != 0x7F && code != 0x8F && code != 0x9F)) {
      write(character);
    }
  });
}

Rewrite stripping(bool left, bool right) {
  return [=, traits = Traits()](std::string_view text, std::string& /*storage*/) {
    const auto is_white = [&](size_t at) {
      return traits.has(character_at(text, at).code, Trait::kWhite);
    };
    while (left && !text.empty() && is_white(0)) text.remove_prefix(character_at(text, 0).length);
    while (right && !text.empty() && is_white(character_start(text, text.size() - 1))) {
      text = text.substr(0, character_start(text, text.size() - 1));
    }
    return text;
  };
}

}  // namespace shardsmith::tokenizer
