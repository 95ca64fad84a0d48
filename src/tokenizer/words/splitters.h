#pragma once

// The pre-tokenizers of tokenizers. Each gives `rest` the parts of a text, none of them empty.

#include <cstdint>

#include "tokenizer/bpe/patterns.h"
#include "tokenizer/model.h"
#include "tokenizer/regex/search.h"

namespace shardsmith::tokenizer {

/// What becomes of the matches at which a text is split.
enum class Behavior : uint8_t {
  kRemoved,
  kIsolated,
  kMergedWithPrevious,
  kMergedWithNext,
  kContiguous,
};

/// Those that drop white space, and what else they cut at.
enum class WordEdges : uint8_t { kOnlyWhite, kPunctuation, kWordCharacters };

Model split_by_search(Search search, Behavior behavior, bool inverted, Model rest);
Model split_by_pattern(Pattern pattern, Model rest);
Model split_at_punctuation(Behavior behavior, Model rest);
Model split_into_words(WordEdges edges, Model rest);
/// In characters. Zero leaves the text whole.
Model split_by_length(size_t length, Model rest);

}  // namespace shardsmith::tokenizer
