#pragma once

// Reading a tokenizer.json, of version 1.0 or 2.0.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "tokenizer/bpe/patterns.h"
#include "tokenizer/model.h"
#include "tokenizer/normalizers/normalizers.h"
#include "tokenizer/regex/search.h"
#include "tokenizer/vocabulary.h"
#include "tokenizer/words/cached.h"

namespace shardsmith::tokenizer {

using Json = SortedJson;

/// Like parse_json, but fractions are rounded as tokenizers rounds them, which decides ties between
/// Unigram scores.
Json parse_tokenizer_json(std::string_view text);

/// `config` is the tokenizer_config.json beside the file, or null. Throws DataError, and
/// Json::exception for members that are missing or of the wrong type.
Loaded load_huggingface(const Json& file, const Json& config, const TokenizerOptions& options);

/// A member, or null if it is absent.
inline const Json& member(const Json& object, const char* key) {
  static const Json null;
  const auto found = object.find(key);
  return found != object.end() ? *found : null;
}

inline bool flag(const Json& object, const char* key, bool otherwise = false) {
  return member(object, key).is_null() ? otherwise : member(object, key).get<bool>();
}

/// The stage itself, or the members of a sequence, which lie under that key.
std::vector<const Json*> stages_in(const Json& stage, const char* members);

[[noreturn]] void refuse_stage(std::string_view role, std::string_view type);

/// The `pattern` of a Replace or a Split.
Search read_search(const Json& pattern);

/// What a byte-level token spells, if it is one.
std::optional<std::string> bytes_of_token(std::string_view token);

/// What is done to each text between added tokens.
struct Spacing {
  /// When a mark is put before a text that lacks one.
  enum class Prefix : uint8_t { kNever, kFirst, kAlways };
  Prefix prefix = Prefix::kNever;
  /// What a space becomes.
  std::string mark = " ";
  /// Whether each run of white space becomes one mark, and none at the end.
  bool squeezes = false;
};

/// One pre-tokenizer.
struct Splitter {
  /// Makes a model that gives `rest` the parts of a text.
  std::function<Model(Model rest)> before;
  /// Set if it is one of those that a BPE model applies itself.
  std::optional<Pattern> pattern;
  /// Whether it only splits at spaces, and so does nothing once they have become marks.
  bool needs_spaces = false;
};

/// What happens to text on its way to the model.
struct Stages {
  std::vector<Rewrite> rewrites;
  /// Whether the last of them turns each space into U+2581.
  bool normalizer_makes_marks = false;
  Spacing spacing;
  std::vector<Splitter> splitters;
  /// In normalized text, for the spacing and the splitters together.
  SafeCuts cuts = SafeCuts::kNone;
  bool byte_level = false;
};

/// These refuse what they do not know, by name.
Stages read_stages(const Json& file);
void read_normalizers(const Json& file, Stages& stages);

/// As an added token is spelled in normalized text.
std::string as_normalized(const Stages& stages, std::string_view content);

/// Models that give `rest` the changed text.
Model with_rewrites(std::vector<Rewrite> rewrites, Model rest);
/// The spacing, the splitters, and the cache where it serves best. `word_model` encodes one word.
Model with_splitting(const Stages& stages, Model word_model);
/// A text gets its prefix, and marks become spaces if the spacing has them (see marks.h).
Model with_marks_as_spacing(const Spacing& spacing, Model rest);

/// The model with all that follows normalization. It may change the last of the rewrites into one
/// that makes spaces of marks.
Model read_bpe_model(const Json& model, const Vocabulary& tokens, Stages& stages);

/// Sets the ids of the tokens that begin, end and pad a text. `tokens` holds the added ones too.
void read_roles(const Json& file, const Json& config, const Vocabulary& tokens,
                TokenizerInfo& info);

}  // namespace shardsmith::tokenizer
