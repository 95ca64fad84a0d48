#pragma once

// A signature is a hash of what decides a tokenizer's ids, and of nothing else. Datasets record it,
// so the signature of a tokenizer that loads must never change.

#include <span>
#include <string>
#include <string_view>

#include "tokenizer/added_tokens.h"
#include "tokenizer/huggingface/file.h"
#include "tokenizer/sentencepiece/model_file.h"

namespace shardsmith::tokenizer {

/// Of a file that load_huggingface() has accepted.
std::string huggingface_signature(const Json& file);

std::string sentencepiece_signature(const SentencePieceFile& file);

/// `ranks` is a rank file in the order of its ranks, as tiktoken writes one.
std::string tiktoken_signature(std::string_view ranks, std::string_view pattern);

/// The signature once tokens are put around the model. Special ones are marked as plain text.
std::string with_added_signature(std::string signature, std::span<const AddedToken> tokens);

}  // namespace shardsmith::tokenizer
