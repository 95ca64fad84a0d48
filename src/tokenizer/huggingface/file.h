#pragma once

// Reading a tokenizer.json, of version 1.0 or 2.0.

#include <string>
#include <vector>

#include "base/json.h"
#include "tokenizer/bpe/patterns.h"
#include "tokenizer/huggingface/rewrites.h"

namespace shardsmith::tokenizer {

using Json = SortedJson;

/// A member, or null if it is absent.
inline const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found != object.end() ? *found : null;
}

inline bool flag(const Json& object, const char* key, bool otherwise = false) {
  return member(object, key).is_null() ? otherwise : member(object, key).get<bool>();
}

/// What happens to text on its way to the model.
struct Stages {
  std::vector<Rewrite> rewrites;
  Spacing spacing;
  std::vector<Pattern> patterns;
  bool byte_level = false;

  bool normalizer_makes_marks() const {
    return !rewrites.empty() && rewrites.back().action == Rewrite::Action::kMarksAsSpaces;
  }
  bool has_marks() const { return spacing.marks_as_spaces || normalizer_makes_marks(); }
};

/// Refuses what it does not know, by name. Throws Json::exception for members of the wrong type.
Stages read_stages(const Json& file);

}  // namespace shardsmith::tokenizer
