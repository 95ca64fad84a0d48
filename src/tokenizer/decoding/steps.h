#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tokenizer/huggingface/file.h"

namespace shardsmith::tokenizer {

/// One of a tokenizer.json's decoders. It rewrites a list of tokens, which is never empty.
using DecodingStep = std::function<void(std::vector<std::string>& tokens)>;

/// Throws DataError for a decoder that it does not know, and Json::exception.
std::vector<DecodingStep> read_decoding_steps(const Json& decoder);

/// Throws DataError if the tokens grow past a limit.
void run_decoding_steps(std::span<const DecodingStep> steps, std::vector<std::string>& tokens);

}  // namespace shardsmith::tokenizer
