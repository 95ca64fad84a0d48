#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tokenizer/model.h"

namespace shardsmith::tokenizer {

/// A token that is looked for in the text before the model sees it.
struct AddedToken {
  /// Valid UTF-8, and not empty.
  std::string text;
  uint32_t id;
  /// Whether it takes the white space on its left and right with it.
  bool strips_left = false;
  bool strips_right = false;
  /// Its spelling stays text, in which no other added token is looked for. Markup may spell it.
  bool is_plain_text = false;
};

/// A model that takes the tokens out, the leftmost and then the longest first, and gives each text
/// between them to `rest`.
Model with_added_tokens(std::vector<AddedToken> tokens, Model rest);

}  // namespace shardsmith::tokenizer
