#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tokenizer/added_tokens.h"
#include "tokenizer/huggingface/file.h"

namespace shardsmith::tokenizer {

struct TokenText {
  std::string text;
  bool is_special = false;
};
/// Ids may have gaps.
using TokenTexts = std::unordered_map<uint32_t, TokenText>;

[[noreturn]] void fail_unknown_id(int64_t id);

/// The texts of the ids, without those that the options leave out.
std::vector<std::string_view> texts_of_ids(const TokenTexts& tokens, std::span<const uint32_t> ids,
                                           const TokenDecodeOptions& options);

/// What becomes one U+FFFD in bytes that are not UTF-8.
enum class Fault : bool {
  /// The longest run that could start a character, as in Python and Rust.
  kUnfinishedCharacter,
  kEachByte,
};
std::string with_replacement_characters(std::string bytes, Fault fault);

/// For tokens that are bytes.
Decoder byte_decoder(TokenTexts tokens);

/// Each takes a file that has been loaded.
Decoder huggingface_decoder(const Json& file);
/// Special tokens among `added` are marked as plain text.
Decoder sentencepiece_decoder(std::string contents, std::span<const AddedToken> added,
                              bool prefixes_only_start);

}  // namespace shardsmith::tokenizer
