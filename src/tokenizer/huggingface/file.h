#pragma once

// Reading a tokenizer.json, of version 1.0 or 2.0.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "tokenizer/bpe/patterns.h"
#include "tokenizer/model.h"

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

/// A change that is made to text before it is split.
struct Rewrite {
  enum class Action : uint8_t { kNfc, kPrepend, kReplace, kMarksAsSpaces };
  Action action;
  /// What is prepended, or what is put in place of `found`.
  std::string text;
  std::string found;
};

/// What is done to each text between added tokens.
struct Spacing {
  /// When a space is put before a text that lacks one.
  enum class Prefix : uint8_t { kNever, kFirst, kAlways };
  Prefix prefix = Prefix::kNever;
  bool marks_as_spaces = false;
};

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

/// The result is the text itself, or lies in one of the two strings.
std::string_view apply(std::span<const Rewrite> rewrites, std::string_view text,
                       std::span<std::string, 2> storage);

/// Models that give `rest` the changed text.
Model with_rewrites(std::vector<Rewrite> rewrites, Model rest);
Model with_spacing(Spacing spacing, Model rest);

}  // namespace shardsmith::tokenizer
