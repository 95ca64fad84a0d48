#pragma once

// The WordPiece and Unigram models of tokenizers. Each encodes one word, which is not empty, and
// throws DataError if it needs a token for unknown text and has none.

#include <cstdint>
#include <string>
#include <vector>

#include "tokenizer/model.h"
#include "tokenizer/pair_map.h"
#include "tokenizer/vocabulary.h"

namespace shardsmith::tokenizer {

/// Special tokens whose spellings are meant to stay text, though the model has them as pieces.
class PlainSpecials {
 public:
  void add(uint32_t id) { ids_.put(0, id, true); }
  bool contains(uint32_t id) const { return ids_.find(0, id) != nullptr; }

  /// segment(avoids) appends a word's ids, and returns whether one of these is among its pieces.
  /// As in tokenizers it may be, unless the text has markup, which a special token would break.
  template <typename Segment>
  static void encode(Workspace& workspace, Ids& ids, Segment segment) {
    const size_t start = ids.size();
    if (!segment(false)) return;
    ++workspace.spelled_special;
    if (workspace.markup == nullptr) return;
    ids.resize(start);
    segment(true);
  }

 private:
  PairMap<bool> ids_;
};

inline uint32_t id_of_unknown(uint32_t id) {
  if (id == kNoId) throw DataError("the tokenizer has no token for a text, and no unknown token");
  return id;
}

struct WordPieceDefinition {
  /// Of the pieces that do not start a word.
  std::string prefix;
  /// A word with more characters is unknown.
  size_t longest_word;
  uint32_t unknown;
  PlainSpecials specials;
};
Model wordpiece_model(const Vocabulary& tokens, WordPieceDefinition definition);

struct ScoredPieces {
  /// By id.
  std::vector<double> scores;
  uint32_t unknown;
  bool falls_back_on_bytes;
  PlainSpecials specials;
};
/// With the arithmetic of tokenizers, which unlike sentencepiece's starts anew in each word.
Model word_unigram_model(const Vocabulary& tokens, ScoredPieces definition);

}  // namespace shardsmith::tokenizer
