#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "tokenizer/huggingface/file.h"

namespace shardsmith::tokenizer {

/// Old files do not name their model's type.
inline bool is_bpe_model(const Json& model) {
  return member(model, "type") == "BPE" || (!model.contains("type") && model.contains("merges"));
}

/// The entries of `added_tokens` with the ids that tokenizers gives them: that of the model's own
/// token, or else the next, whatever the file says.
std::vector<std::pair<uint32_t, const Json*>> number_added_tokens(const Json& file);

}  // namespace shardsmith::tokenizer
