#pragma once

// Putting a folder's tokens around a SentencePiece model or a rank file, which lists none itself.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tokenizer/added_tokens.h"
#include "tokenizer/folder/folder_tokens.h"

namespace shardsmith::tokenizer {

struct BareModel {
  /// Knows the special tokens too.
  std::function<std::optional<uint32_t>(const std::string&)> find;
  /// Marked as plain text.
  std::vector<AddedToken> specials;
  /// Whether new tokens keep the ids that the folder states, rather than follow each other.
  bool keeps_gaps = false;
};

/// The model's special tokens and the folder's tokens, with every special one marked as plain text.
/// Brings the size, roles and signature in `info` up to date. Throws as choose_ends() does, and
/// DataError if the folder numbers the model's own tokens otherwise.
std::vector<AddedToken> add_folder_tokens(const BareModel& model, const FolderTokens& folder,
                                          const TokenizerOptions& options, TokenizerInfo& info);

/// with_added_tokens() for such a list.
Model with_folder_tokens(std::vector<AddedToken> tokens, bool parse_special, Model rest);

}  // namespace shardsmith::tokenizer
