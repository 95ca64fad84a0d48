#pragma once

#include <string>

#include "shardsmith/tokenizer.h"

namespace shardsmith {

/// The tokenizer with which a pack adds to the folder's dataset of text: `given` under the hashes
/// that the dataset has for it, so that its options and shards stay as they are. Without such a
/// dataset it is `given`. Throws ConflictError if the dataset's tokenizer is another.
Tokenizer recorded_tokenizer(const std::string& folder, const Tokenizer& given);

}  // namespace shardsmith
