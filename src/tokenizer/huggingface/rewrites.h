#pragma once

// The changes that a tokenizer.json makes to text before it is split.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/model.h"

namespace shardsmith::tokenizer {

struct Rewrite {
  enum class Action : uint8_t { kNfc, kPrepend, kReplace, kMarksAsSpaces };
  Action action;
  /// What is prepended, or what is put in place of `found`.
  std::string text;
  std::string found;
};

/// The result is the text itself, or lies in one of the two strings.
std::string_view apply(std::span<const Rewrite> rewrites, std::string_view text,
                       std::span<std::string, 2> storage);

/// A model that gives `rest` the rewritten text.
std::unique_ptr<Model> with_rewrites(std::vector<Rewrite> rewrites, std::unique_ptr<Model> rest);

/// What is done to each text between added tokens.
struct Spacing {
  /// When a space is put before a text that lacks one.
  enum class Prefix : uint8_t { kNever, kFirst, kAlways };
  Prefix prefix = Prefix::kNever;
  bool marks_as_spaces = false;
};

std::unique_ptr<Model> with_spacing(Spacing spacing, std::unique_ptr<Model> rest);

}  // namespace shardsmith::tokenizer
