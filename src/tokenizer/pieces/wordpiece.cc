#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "base/heartbeat.h"
#include "tokenizer/pieces/pieces.h"
#include "tokenizer/trie.h"

namespace shardsmith::tokenizer {
namespace {

class WordPieceModel {
 public:
  WordPieceModel(const Vocabulary& tokens, WordPieceDefinition definition)
      : model_(std::move(definition)) {
    for (const auto& [token, id] : tokens) {
      if (!token.empty()) first_.put(token, id);
      if (token.size() > model_.prefix.size() && token.starts_with(model_.prefix)) {
        later_.put(std::string_view(token).substr(model_.prefix.size()), id);
      }
    }
  }

  void encode(std::string_view word, Workspace& workspace, Ids& ids) const {
    if (word.size() > model_.longest_word &&
        word.size() - std::ranges::count_if(word, is_continuation) > model_.longest_word) {
      return ids.push(id_of_unknown(model_.unknown));
    }
    PlainSpecials::encode(workspace, ids, [&](bool avoids) { return segment(word, avoids, ids); });
  }

 private:
  // Takes the longest piece each time.
  bool segment(std::string_view word, bool avoids, Ids& ids) const {
    const size_t start = ids.size();
    bool has_special = false;
    for (size_t at = 0, turn = 0; at < word.size(); heartbeat_at(turn++)) {
      Trie::Match longest;
      (at == 0 ? first_ : later_).for_each_match(word, at, [&](size_t end, uint32_t id) {
        if (!avoids || !model_.specials.contains(id)) longest = {end, id};
      });
      if (!longest) {
        ids.resize(start);
        ids.push(id_of_unknown(model_.unknown));
        return false;
      }
      has_special = has_special || model_.specials.contains(longest.value);
      ids.push(longest.value);
      at = longest.end;
    }
    return has_special;
  }

  WordPieceDefinition model_;
  Trie first_;
  Trie later_;
};

}  // namespace

Model wordpiece_model(const Vocabulary& tokens, WordPieceDefinition definition) {
  return std::bind_front(&WordPieceModel::encode,
                         std::make_shared<WordPieceModel>(tokens, std::move(definition)));
}

}  // namespace shardsmith::tokenizer
