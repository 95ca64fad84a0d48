#pragma once

// The tokens that a model's folder adds to its tokenizer's file, read as transformers reads them.

#include <string>
#include <vector>

#include "tokenizer/huggingface/file.h"

namespace shardsmith::tokenizer {

struct FolderTokens {
  /// tokenizer_config.json, with special_tokens_map.json put into it where that counts. Or null.
  Json config;
  /// The `added_tokens` of the folder's tokenizer.json, or null. The rest have the same form.
  Json in_file;
  /// Those that the other files give an `id`, in its order.
  std::vector<Json> numbered;
  /// The tokens that have a role, such as `eos_token`, and the other special ones.
  std::vector<Json> named;
};

/// A token is a text, or an object with its `content`.
inline bool is_token(const Json& token) { return token.is_string() || token.contains("content"); }
const std::string& content_of(const Json& token);

/// The token as an entry of `added_tokens`, with the defaults of tokenizers.
Json token_entry(const Json& token, bool is_special);

/// A file of the folder, or null if there is none. Throws DataError, naming the file.
Json read_folder_file(const std::string& folder, const char* name);

/// Throws DataError.
FolderTokens read_folder_tokens(const std::string& folder, Json in_file);

/// All of them, for a tokenizer.json's `added_tokens`.
Json merge_added_tokens(const FolderTokens& folder);

}  // namespace shardsmith::tokenizer
