#include "tokenizer/signature/signature.h"

#include <bit>

#include "base/hash.h"
#include "base/text.h"

namespace shardsmith::tokenizer {

std::string sentencepiece_signature(const SentencePieceFile& file) {
  Hasher hasher;
  hasher.add_item("sentencepiece");
  hasher.add_number(static_cast<int64_t>(file.algorithm));
  for (const bool option : {file.whitespace_as_suffix, file.byte_fallback, file.add_dummy_prefix,
                            file.remove_extra_whitespace, file.escape_whitespace}) {
    hasher.add_number(option ? 1 : 0);
  }
  hasher.add_item(file.character_map);
  for (const auto& [text, score, type] : file.pieces) {
    hasher.add_item(text);
    hasher.add_number(static_cast<int64_t>(type));
    if (type == SentencePieceFile::Piece::Type::kNormal) {
      hasher.add_number(std::bit_cast<uint32_t>(score));
    }
  }
  return hasher.hex();
}

std::string tiktoken_signature(std::string_view ranks, std::string_view pattern) {
  Hasher hasher;
  hasher.add_item("tiktoken");
  hasher.add_item(is_one_of(pattern, {"r50k_base", "p50k_base"}) ? "gpt2" : pattern);
  hasher.add_item(ranks);
  return hasher.hex();
}

std::string with_added_signature(std::string signature, std::span<const AddedToken> tokens) {
  if (tokens.empty()) return signature;
  Hasher hasher;
  hasher.add_item(signature);
  for (const AddedToken& token : tokens) {
    hasher.add_item(token.text);
    hasher.add_number(token.id);
    for (const bool option : {token.strips_left, token.strips_right, token.is_plain_text}) {
      hasher.add_number(option ? 1 : 0);
    }
  }
  return hasher.hex();
}

}  // namespace shardsmith::tokenizer
