#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "shardsmith/tokenizer.h"
#include "tokenizer/ids.h"
#include "tokenizer/words/word_cache.h"

namespace shardsmith::tokenizer {

struct FolderTokens;
struct Markup;

/// What a thread keeps from one text to the next. It belongs to one model.
struct Workspace {
  WordCache cache;
  Ids ids;
  /// For a text on its way through normalization.
  std::array<std::string, 3> texts;
  /// False once an added token has been taken out of the text.
  bool opens_text = true;
  /// Set while a text is encoded of which only parts may spell special tokens, such as a chat.
  Markup* markup = nullptr;
  /// Counts the words in which the model met a special token that was meant to stay text.
  size_t spelled_special = 0;

  void trim() {
    constexpr size_t kMostKept = 16 << 20;
    for (std::string& text : texts) {
      if (text.capacity() > kMostKept) std::string().swap(text);
    }
    if (ids.size() > kMostKept / sizeof(uint32_t)) ids = {};
  }
};

/// Turns valid UTF-8 into ids, which it appends. Thread-safe.
using Model = std::function<void(std::string_view text, Workspace& workspace, Ids& ids)>;

/// Turns ids into valid UTF-8. Thread-safe. Throws RangeError for an id that is no token's.
using Decoder =
    std::function<std::string(std::span<const uint32_t> ids, const TokenDecodeOptions& options)>;

/// What a tokenizer's file gives.
struct Loaded {
  Model model;
  /// Without the hash.
  TokenizerInfo info;
  /// Called when ids are first decoded, since most programs never do that.
  std::function<Decoder()> make_decoder;
};

/// Each throws DataError, without the file's name.
Loaded load_sentencepiece(std::string_view contents, const FolderTokens& folder,
                          const TokenizerOptions& options);
Loaded load_tiktoken(std::string_view file, const FolderTokens& folder,
                     const TokenizerOptions& options);

[[noreturn]] inline void refuse(std::string_view feature) {
  fail<DataError>(
      "it uses {}, which shardsmith lacks. In Python, any object with an encode method can serve "
      "as the tokenizer.",
      feature);
}

/// The most bytes that normalizing may make of so many.
inline size_t most_normalized(size_t bytes) {
  return std::min((64 * bytes) + (64 << 10), size_t{3} << 30);
}
inline void check_normalized(size_t bytes, size_t most) {
  if (bytes <= most) return;
  throw DataError(
      "the tokenizer's normalizer makes a text longer than the limit: 64 times its length, or 3 "
      "GiB");
}

/// Lets the options' `bos_token` and `eos_token` replace the model's own. Throws UsageError for a
/// token that find(text) does not know.
void choose_ends(const TokenizerOptions& options,
                 const std::function<std::optional<uint32_t>(const std::string&)>& find,
                 TokenizerInfo& info);

}  // namespace shardsmith::tokenizer
