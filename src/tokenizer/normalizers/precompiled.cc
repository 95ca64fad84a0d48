// Unlike sentencepiece, tokenizers replaces a whole grapheme of under six bytes by the shortest
// rule that starts it, and otherwise each character by its own.

#include <bit>
#include <functional>
#include <memory>

#include "tokenizer/normalizers/normalizers.h"
#include "tokenizer/normalizers/steps.h"
#include "tokenizer/sentencepiece/character_map.h"
#include "tokenizer/unicode/graphemes.h"

namespace shardsmith::tokenizer {
namespace {

class PrecompiledRules {
 public:
  explicit PrecompiledRules(std::string_view blob) : map_(blob) {
    for (char byte = ' '; byte <= '~'; ++byte) {
      keeps_printable_ = keeps_printable_ && map_.shortest_rule({&byte, 1}).length == 0;
    }
  }

  std::string_view apply(std::string_view text, std::string& storage) const {
    const bool spaces_newlines = map_.shortest_rule("\n").replacement == " ";
    const uint8_t step_to_space = spaces_newlines ? ' ' - '\n' : 0;
    const uint8_t kept = keeps_printable_ ? '~' - ' ' + 1 : 0;
    const SixteenBytes to_space = SixteenBytes{} + step_to_space;
    const SixteenBytes printables = SixteenBytes{} + kept;
    // A printable byte or a newline is a whole grapheme if ASCII follows.
    const auto usual = [=](const char* place, SixteenBytes& bytes) {
      bytes += std::bit_cast<SixteenBytes>(bytes == '\n') & to_space;
      return (bytes - ' ' >= printables) | (load_sixteen(place + 1) >= 0x80);
    };
    return rewrite_in_steps(text, storage, usual, [&](size_t at, const auto& write) {
      const std::string_view grapheme = text.substr(at, grapheme_end(text, at) - at);
      const auto whole = grapheme.size() < 6 ? map_.shortest_rule(grapheme) : CharacterMap::Rule();
      if (whole.length > 0 || grapheme.size() == character_at(grapheme, 0).length) {
        write(whole.length > 0 ? whole.replacement : grapheme);
        return grapheme.size();
      }
      for (size_t i = 0; i < grapheme.size(); i += character_at(grapheme, i).length) {
        const std::string_view character = grapheme.substr(i, character_at(grapheme, i).length);
        const CharacterMap::Rule rule = map_.shortest_rule(character);
        write(rule.length > 0 ? rule.replacement : character);
      }
      return grapheme.size();
    });
  }

 private:
  CharacterMap map_;
  bool keeps_printable_ = true;
};

}  // namespace

Rewrite precompiled_rules(std::string_view blob) {
  return std::bind_front(&PrecompiledRules::apply, std::make_shared<PrecompiledRules>(blob));
}

}  // namespace shardsmith::tokenizer
