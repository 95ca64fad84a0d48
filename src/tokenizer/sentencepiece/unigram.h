#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tokenizer/model.h"
#include "tokenizer/unknowns.h"

namespace shardsmith::tokenizer {

struct UnigramDefinition {
  /// The pieces that text can give, as they look in normalized text, and their ids.
  std::vector<std::pair<std::string, uint32_t>> pieces;
  /// By id, followed by the score of an unknown character.
  std::vector<float> scores;
  Unknowns unknowns;
};

/// The model encodes normalized text, with the arithmetic of sentencepiece 0.2.3.
std::unique_ptr<Model> unigram_model(UnigramDefinition definition);

}  // namespace shardsmith::tokenizer
