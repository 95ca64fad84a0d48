#pragma once

#include "tokenizer/huggingface/file.h"

namespace shardsmith::tokenizer {

/// What a tokenizer.json does to text before its model, in one spelling for every way to write it:
/// sequences are flat, defaults are filled in, and the pre-tokenizers that version 2.0 takes apart
/// are taken apart.
struct CanonicalSteps {
  Json normalizers = Json::array();
  Json pre_tokenizers = Json::array();
  bool byte_level = false;
};

CanonicalSteps canonical_steps(const Json& file);

}  // namespace shardsmith::tokenizer
