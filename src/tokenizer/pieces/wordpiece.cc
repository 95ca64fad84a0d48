#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "base/heartbeat.h"
#include "base/utf8.h"
#include "tokenizer/pieces/double_array.h"
#include "tokenizer/pieces/pieces.h"

namespace shardsmith::tokenizer {
namespace {

class WordPieceModel {
 public:
  WordPieceModel(const Vocabulary& tokens, WordPieceDefinition definition)
      : model_(std::move(definition)),
        first_(pieces_after("", tokens)),
        later_(pieces_after(model_.prefix, tokens)) {}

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
      size_t longest_end = at;
      uint32_t longest = kNoId;
      (at == 0 ? first_ : later_).for_each_match(word, at, [&](size_t end, uint32_t id) {
        if (avoids && model_.specials.contains(id)) return;
        longest_end = end;
        longest = id;
      });
      if (longest == kNoId) {
        ids.resize(start);
        ids.push(id_of_unknown(model_.unknown));
        return false;
      }
      has_special = has_special || model_.specials.contains(longest);
      ids.push(longest);
      at = longest_end;
    }
    return has_special;
  }

  WordPieceDefinition model_;
  DoubleArray first_;
  DoubleArray later_;
};

}  // namespace

Model wordpiece_model(const Vocabulary& tokens, WordPieceDefinition definition) {
  return std::bind_front(&WordPieceModel::encode,
                         std::make_shared<WordPieceModel>(tokens, std::move(definition)));
}

}  // namespace shardsmith::tokenizer
