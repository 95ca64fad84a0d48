#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tokenizer/model.h"
#include "tokenizer/sentencepiece/model_file.h"
#include "tokenizer/unknowns.h"

namespace shardsmith::tokenizer {

/// Gives `rest` the text as SentencePiece normalizes it, except that marks come out as spaces (see
/// marks.h). Both this and the model throw DataError for damaged rules, and the model for a text
/// that grows past most_normalized().
Model with_normalizer(const SentencePieceFile& file, Model rest);

struct UnigramDefinition {
  /// The pieces that text can give, as they look in normalized text, and their ids.
  std::vector<std::pair<std::string, uint32_t>> pieces;
  /// By id, followed by the score of an unknown character.
  std::vector<float> scores;
  Unknowns unknowns;
};

/// The model encodes normalized text, with the arithmetic of sentencepiece 0.2.3.
Model unigram_model(UnigramDefinition definition);

}  // namespace shardsmith::tokenizer
