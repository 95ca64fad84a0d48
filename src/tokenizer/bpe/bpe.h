#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tokenizer/bpe/merges.h"
#include "tokenizer/bpe/patterns.h"
#include "tokenizer/model.h"
#include "tokenizer/unknowns.h"
#include "tokenizer/vocabulary.h"

namespace shardsmith::tokenizer {

/// Byte-pair encoding, as all three kinds of file describe it.
struct BpeDefinition {
  /// The tokens as they look in normalized text.
  Vocabulary vocabulary;
  Merges merges;
  /// Whether merging starts from bytes, rather than from characters.
  bool byte_level = false;
  /// Whether a word that is a token is that token, whatever the merges would make of it.
  bool whole_words_first = false;
  /// Tokens that are matched before merging, and never merge.
  std::vector<std::pair<std::string, uint32_t>> frozen;
  /// Each splits what the one before it gave.
  std::vector<Pattern> patterns;
  Unknowns unknowns;
};

/// The model encodes normalized text.
Model bpe_model(BpeDefinition definition);

/// The model encodes one word, which is not empty, and keeps only parts of words in the cache. The
/// definition has no patterns.
Model bpe_word_model(BpeDefinition definition);

/// The same where tokens within a word have a prefix, or those that end it a suffix, as CLIP's do.
Model affixed_bpe_model(BpeDefinition definition, std::string prefix, std::string suffix);

}  // namespace shardsmith::tokenizer
