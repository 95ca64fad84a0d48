#pragma once

// The normalizers of tokenizers that look at single characters or at graphemes.

#include <functional>
#include <string>
#include <string_view>

#include "tokenizer/unicode/unicode.h"

namespace shardsmith::tokenizer {

/// Changes valid UTF-8. The result is part of the text, or starts `storage`, which is another
/// string. Thread-safe.
using Rewrite = std::function<std::string_view(std::string_view text, std::string& storage)>;

/// BERT's first step: cleaning, and spaces around Chinese characters.
Rewrite bert_cleaning(bool cleans, bool spaces_chinese);
Rewrite lowering_case();
/// No ASCII has the trait.
Rewrite removing(Trait trait);
Rewrite nmt_cleaning();
Rewrite stripping(bool left, bool right);
/// SentencePiece's rules, as tokenizers applies them. Both throw DataError for damaged ones.
Rewrite precompiled_rules(std::string_view blob);

}  // namespace shardsmith::tokenizer
