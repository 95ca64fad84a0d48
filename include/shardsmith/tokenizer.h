#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardsmith/export.h"

namespace arrow {
class Array;
}

namespace shardsmith {

struct TokenizerOptions {
  /// For a tiktoken rank file: the encoding whose split pattern and special tokens it has, such as
  /// "cl100k_base". OpenAI's own files are known without it.
  std::optional<std::string> pattern;
  /// The tokens that begin and end a document, in place of the model's own.
  std::optional<std::string> bos_token;
  std::optional<std::string> eos_token;
  /// Whether the spelling of a special token in a text gives that token, rather than plain text.
  bool parse_special = false;
};

struct TokenizerInfo {
  /// "sentencepiece-bpe", "sentencepiece-unigram", "huggingface-bpe", "huggingface-wordpiece",
  /// "huggingface-unigram", "tiktoken" or "external".
  std::string kind;
  /// The SHA-256 of its file.
  std::string hash;
  /// Of a tiktoken file; else empty.
  std::string pattern;
  /// One more than the highest id.
  int64_t vocab_size = 0;
  std::optional<uint32_t> bos_id;
  std::optional<uint32_t> eos_id;
  std::optional<uint32_t> pad_id;
  std::optional<uint32_t> unk_id;
  bool parse_special = false;
  /// A hash of what decides its ids, which does not depend on how the file was saved. It may be
  /// empty for an external tokenizer, and in a dataset that records only `hash`.
  std::string signature;
  /// Other values of `hash` by which a dataset without a signature may know this tokenizer.
  std::vector<std::string> other_hashes;
};

/// Nothing is added to a text's ids unless these ask for it.
struct EncodeOptions {
  bool bos = false;
  bool eos = false;
};

struct TokenDecodeOptions {
  /// Whether special tokens are left out or spelled out. If unset they are spelled out, except for
  /// a SentencePiece model's control pieces, which have no text in sentencepiece either.
  std::optional<bool> skip_special_tokens;
};

/// Gives the ids that sentencepiece, tokenizers or tiktoken would. Copies are cheap and share their
/// caches. Every method is thread-safe and works after fork.
class SHARDSMITH_API Tokenizer {
 public:
  /// Reads a SentencePiece model, a Hugging Face tokenizer.json or a tiktoken rank file, or the one
  /// in a folder together with the folder's added tokens. Throws NotFoundError, UsageError for a
  /// wrong option, and DataError for a damaged file or one with a feature that is not supported,
  /// which it names.
  explicit Tokenizer(const std::string& path, const TokenizerOptions& options = {});

  /// The same from a file's contents. `name` is what messages call it.
  static Tokenizer from_bytes(std::string_view contents, const TokenizerOptions& options = {},
                              const std::string& name = "the tokenizer");

  /// Wraps another tokenizer, which may be called on several threads at once. `info.hash` must tell
  /// it from others; a `vocab_size` of zero says that it is unknown.
  static Tokenizer from_function(std::function<std::vector<uint32_t>(std::string_view)> encode,
                                 TokenizerInfo info);

  const TokenizerInfo& info() const;

  /// Throws DataError for text that is not UTF-8 or is longer than 1 GiB, and UsageError if asked
  /// for a `bos` or `eos` that the model lacks.
  std::vector<uint32_t> encode(std::string_view text, const EncodeOptions& options = {}) const;

  /// A list of ids for each text, in the narrowest unsigned type that holds the highest id. Uses
  /// the threads of set_threads, and throws as encode does.
  std::shared_ptr<arrow::Array> encode_batch(std::span<const std::string_view> texts,
                                             const EncodeOptions& options = {}) const;

  /// The text that the tokenizer's own library gives for the ids, as valid UTF-8. The label -100 is
  /// passed over. Throws RangeError for any other id that is no token's, DataError for a decoder
  /// that is not supported, and UsageError for a tokenizer made by from_function.
  std::string decode(std::span<const int64_t> ids, const TokenDecodeOptions& options = {}) const;
  std::string decode(std::span<const uint32_t> ids, const TokenDecodeOptions& options = {}) const;

  class Engine;
  /// For shardsmith's own use.
  const Engine& engine() const { return *engine_; }
  /// The same: this tokenizer under the hashes that a column has for it, unless that is another's.
  std::optional<Tokenizer> as_recorded(const TokenizerInfo& column) const;

  /// The absolute path and the options, if it was read from a file.
  struct Origin {
    std::string path;
    TokenizerOptions options;
  };
  const std::optional<Origin>& origin() const { return origin_; }

 private:
  explicit Tokenizer(std::shared_ptr<const Engine> engine);

  std::shared_ptr<const Engine> engine_;
  std::optional<Origin> origin_;
};

}  // namespace shardsmith
