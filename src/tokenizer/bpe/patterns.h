#pragma once

// The patterns by which BPE models split text before they merge, written out by hand. That is
// faster than a regular expression, is linear on any text, and has the right Unicode version.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tokenizer/words/cuts.h"

namespace shardsmith::tokenizer {

struct Pattern {
  enum class Family : uint8_t {
    kGpt2,
    kCl100k,
    kO200k,
    /// These three split the same whatever surrounds a text.
    kEachDigit,
    kDigitRuns,
    kBeforeSpaces,
  };

  Family family;
  /// The most digits in a token.
  int digits = 3;
  bool contractions = true;
  bool marks_are_letters = false;
  /// Whether white space that ends the text is one token, whatever its newlines.
  bool whole_tail = false;

  bool is_local() const { return family >= Family::kEachDigit; }

  /// Where the token that starts at `at` ends. `goes_on` says that a sure cut ends the text.
  size_t token_end(std::string_view text, size_t at, bool goes_on) const;
};

/// The pattern that a regular expression spells, if it is a known one.
std::optional<Pattern> pattern_of_expression(std::string_view expression);

/// Places at which the patterns, applied one within the other, are sure to cut, and where the two
/// sides are split as they would be alone. At least one pattern is not local.
CutRule sure_cuts(std::span<const Pattern> patterns);

}  // namespace shardsmith::tokenizer
