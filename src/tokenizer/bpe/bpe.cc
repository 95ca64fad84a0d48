// Text is cut three times. SIMD code cuts it into words, which the cache usually knows. A new word
// is split by the model's patterns. What they give is cut again where no token can reach across,
// and those parts, which for Chinese are often single characters, are cached in turn.

#include "tokenizer/bpe/bpe.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "tokenizer/trie.h"
#include "tokenizer/words/words.h"

namespace shardsmith::tokenizer {
namespace {

using Role = WordCache::Role;

class BpeModel {
 public:
  explicit BpeModel(BpeDefinition definition) : bpe_(std::move(definition)) {
    for (uint32_t byte = 0; byte < atoms_.size(); ++byte) atoms_[byte] = kUnknown + byte;
    for (const auto& [token, id] : bpe_.vocabulary) {
      joins_.add_token(token);
      if (token.size() == 1) {
        atoms_[static_cast<uint8_t>(token[0])] = id;
      } else if (!bpe_.byte_level && character_at(token, 0).length == token.size()) {
        wide_atoms_.put(0, character_at(token, 0).code, id);
      }
    }
    for (const auto& [token, id] : bpe_.frozen) {
      joins_.add_token(token);
      frozen_.put(token, id);
    }
    for (uint32_t byte = 0; bpe_.unknowns.drops() && byte < atoms_.size(); ++byte) {
      if (atoms_[byte] >= kUnknown) joins_.add_dropped(byte);
    }
    if (!std::ranges::all_of(bpe_.patterns, &Pattern::is_local)) {
      rule_ = sure_cuts(bpe_.patterns);
    } else if (!bpe_.whole_words_first && (bpe_.patterns.empty() || !bpe_.unknowns.fuses())) {
      rule_ = CutRule::by_vocabulary(&joins_);
    }
    if (!bpe_.whole_words_first) bpe_.vocabulary = {};
  }

  void encode(std::string_view text, Workspace& workspace, Ids& ids) const {
    if (text.empty()) return;
    WordCache& cache = workspace.cache;
    const size_t start = ids.size();
    const auto encode_word = [&](std::string_view word) {
      // Longer ones seldom come twice.
      constexpr size_t kLongestCached = 48;
      if (word.size() > kLongestCached) return split(word, 0, true, cache, ids);
      through_cache(word, Role::kWord, cache, ids, [&] { split(word, 0, true, cache, ids); });
    };
    const std::string_view last = encode_words(
        text, rule_, cache, ids, [](const WordCache::Entry&) { return true; }, encode_word);
    if (std::ranges::any_of(bpe_.patterns, &Pattern::whole_tail)) {
      split(last, 0, false, cache, ids);
    } else {
      encode_word(last);
    }
    if (bpe_.patterns.empty()) bpe_.unknowns.fuse(ids, start);
  }

  void encode_one(std::string_view word, Workspace& workspace, Ids& ids) const {
    encode_split(word, workspace.cache, ids);
  }

 private:
  template <typename Encode>
  static void through_cache(std::string_view word, Role role, WordCache& cache, Ids& ids,
                            Encode encode) {
    if (const auto found = cache.find(word, role)) return ids.append(found->ids);
    const size_t start = ids.size();
    encode();
    cache.put(word, role, ids.from(start));
  }

  void split(std::string_view text, size_t level, bool goes_on, WordCache& cache, Ids& ids) const {
    if (level == bpe_.patterns.size()) return encode_split(text, cache, ids);
    for (size_t at = 0; at < text.size();) {
      const size_t end = bpe_.patterns[level].token_end(text, at, goes_on);
      split(text.substr(at, end - at), level + 1, goes_on, cache, ids);
      at = end;
    }
  }

  void encode_split(std::string_view word, WordCache& cache, Ids& ids) const {
    if (bpe_.whole_words_first) {
      if (const auto id = bpe_.vocabulary.find(word)) return ids.push(*id);
    }
    const size_t start = ids.size();
    if (word.size() <= WordCache::kLongestShort && static_cast<uint8_t>(word.back()) < 0x80) {
      merge(word, ids);
    } else {
      joins_.for_each_part(word, [&](std::string_view part) {
        if (part.size() == 1) return merge(part, ids);
        through_cache(part, Role::kPart, cache, ids, [&] { merge(part, ids); });
      });
    }
    bpe_.unknowns.fuse(ids, start);
  }

  void merge(std::string_view part, Ids& ids) const {
    const size_t start = ids.size();
    uint32_t* const symbols = ids.room(part.size());
    const bool drops = bpe_.unknowns.drops();
    size_t count = 0;
    for (size_t at = 0; at < part.size();) {
      const auto byte = static_cast<uint8_t>(part[at]);
      uint32_t symbol = atoms_[byte];
      if (const Trie::Match match = frozen_.longest_match(part, at)) {
        symbol = match.value;
        at = match.end;
      } else if (byte < 0x80 || bpe_.byte_level) {
        ++at;
      } else {
        const Character character = character_at(part, at);
        const uint32_t* const known = wide_atoms_.find(0, character.code);
        symbol = known != nullptr ? *known : kUnknown + character.code;
        at += character.length;
      }
      if (symbol < kUnknown || !drops) symbols[count++] = symbol;
    }
    ids.resize(start + bpe_.merges.apply({symbols, count}));
    bpe_.unknowns.resolve(ids, start);
  }

  BpeDefinition bpe_;
  /// The symbols that merging starts from: of single bytes, and of longer characters.
  std::array<uint32_t, 256> atoms_;
  PairMap<uint32_t> wide_atoms_;
  Trie frozen_;
  Joins joins_;
  CutRule rule_;
};

}  // namespace

Model bpe_model(BpeDefinition definition) {
  return std::bind_front(&BpeModel::encode, std::make_shared<BpeModel>(std::move(definition)));
}

Model bpe_word_model(BpeDefinition definition) {
  return std::bind_front(&BpeModel::encode_one, std::make_shared<BpeModel>(std::move(definition)));
}

}  // namespace shardsmith::tokenizer
