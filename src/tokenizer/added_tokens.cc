#include "tokenizer/added_tokens.h"

#include <algorithm>
#include <bitset>
#include <utility>

#include "tokenizer/markup.h"
#include "tokenizer/trie.h"
#include "tokenizer/unicode/unicode.h"

namespace shardsmith::tokenizer {
namespace {

class AddedTokens {
 public:
  AddedTokens(std::vector<AddedToken> tokens, Model rest)
      : tokens_(std::move(tokens)), rest_(std::move(rest)) {
    for (uint32_t i = 0; i < tokens_.size(); ++i) {
      const std::string& text = tokens_[i].text;
      trie_.put(text, i);
      one_first_byte_ = one_first_byte_ && text[0] == tokens_[0].text[0] && text[0] != ' ';
      for (int second = 0; second < 256; ++second) {
        const auto byte = static_cast<char>(second);
        if (text.size() == 1 || text[1] == byte) starts_.set(start_of(text[0], byte));
      }
    }
  }

  void operator()(std::string_view text, Workspace& workspace, Ids& ids) const {
    Markup* const markup = workspace.markup;
    if (markup != nullptr) markup->meet(tokens_);
    if (markup == nullptr && all_plain_) return rest_(text, workspace, ids);
    size_t done = 0;
    for (size_t at = next_candidate(text, 0); at < text.size(); at = next_candidate(text, at)) {
      const Trie::Match match = trie_.longest_match(text, at);
      if (!match || (tokens_[match.value].is_plain_text &&
                     (markup == nullptr || markup->is_quoted(text.substr(at, match.end - at),
                                                             tokens_[match.value].id)))) {
        at = match ? match.end : at + 1;
        continue;
      }
      const AddedToken& token = tokens_[match.value];
      while (token.strips_left && at > done && is_space(text, character_start(text, at - 1))) {
        at = character_start(text, at - 1);
      }
      const size_t start = at;
      rest_(text.substr(done, at - done), workspace, ids);
      ids.push(token.id);
      workspace.opens_text = false;
      at = match.end;
      while (token.strips_right && at < text.size() && is_space(text, at)) {
        at += character_at(text, at).length;
      }
      done = at;
      if (markup != nullptr) markup->add_token(text.substr(start, at - start), ids.size() - 1);
    }
    rest_(text.substr(done), workspace, ids);
  }

 private:
  static size_t start_of(char first, char second) {
    return static_cast<uint8_t>(first) | size_t{static_cast<uint8_t>(second)} << 8;
  }

  bool is_space(std::string_view text, size_t at) const {
    return categories_[character_at(text, at).code] == Category::kSpace;
  }

  size_t next_candidate(std::string_view text, size_t at) const {
    if (one_first_byte_) return text.find(tokens_[0].text[0], at);
    while (at + 1 < text.size() && !starts_[start_of(text[at], text[at + 1])]) ++at;
    return at;
  }

  std::vector<AddedToken> tokens_;
  Model rest_;
  bool all_plain_ = std::ranges::all_of(tokens_, &AddedToken::is_plain_text);
  Trie trie_;
  Categories categories_;
  bool one_first_byte_ = true;
  /// The first two bytes of each.
  std::bitset<1 << 16> starts_;
};

}  // namespace

Model with_added_tokens(std::vector<AddedToken> tokens, Model rest) {
  if (tokens.empty()) return rest;
  return AddedTokens(std::move(tokens), std::move(rest));
}

}  // namespace shardsmith::tokenizer
