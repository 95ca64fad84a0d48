#pragma once

#include <cstdint>

#include "tokenizer/model.h"

namespace shardsmith::tokenizer {

/// Places at which a model gives the two sides the ids that it would give each alone.
enum class SafeCuts : uint8_t {
  kNone,
  kBeforeSpaces,
  /// ASCII white space.
  kBeforeWhite,
  /// The same, and ASCII punctuation.
  kBeforeWhiteAndPunctuation,
  /// Before a space that follows a letter.
  kAfterLetters,
  /// Those, and before any other space that follows no white space.
  kAfterWords,
};

/// A model that cuts a text, and asks `rest` only for the parts that the cache lacks. No other
/// model of the chain may keep whole words there.
Model with_cache(SafeCuts cuts, Model rest);

}  // namespace shardsmith::tokenizer
