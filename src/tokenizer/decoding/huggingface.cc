#include <fmt/format.h>

#include <utility>

#include "tokenizer/decoding/decoder.h"
#include "tokenizer/decoding/steps.h"
#include "tokenizer/huggingface/numbering.h"

namespace shardsmith::tokenizer {
namespace {

TokenTexts read_token_texts(const Json& file, const Stages& stages) {
  TokenTexts tokens;
  const Json& vocabulary = file.at("model").at("vocab");
  tokens.reserve(vocabulary.size());
  if (vocabulary.is_array()) {
    for (uint32_t id = 0; id < vocabulary.size(); ++id) tokens[id].text = vocabulary[id].at(0);
  } else {
    for (const auto& [token, id] : vocabulary.get_ref<const Json::object_t&>()) {
      tokens[id].text = stages.byte_level ? bytes_of_token(token).value_or(token) : token;
    }
  }
  for (const auto& [id, entry] : number_added_tokens(file)) {
    const auto [token, is_new] = tokens.try_emplace(id);
    token->second.is_special = flag(*entry, "special");
    if (stages.byte_level && !is_new) continue;
    const std::string content = entry->at("content");
    token->second.text = flag(*entry, "normalized") ? as_normalized(stages, content) : content;
  }
  return tokens;
}

}  // namespace

Decoder huggingface_decoder(const Json& file) {
  const Stages stages = read_stages(file);
  TokenTexts tokens = read_token_texts(file, stages);
  // As in tokenizers 1.0, such a model's tokens are bytes whatever decoder the file names.
  if (stages.byte_level) return byte_decoder(std::move(tokens));
  const Json& decoder = member(file, "decoder");
  return [tokens = std::move(tokens), separator = decoder.is_null() ? " " : "",
          steps = read_decoding_steps(decoder)](std::span<const uint32_t> ids,
                                                const TokenDecodeOptions& options) {
    const std::vector<std::string_view> texts = texts_of_ids(tokens, ids, options);
    std::vector<std::string> parts(texts.begin(), texts.end());
    run_decoding_steps(steps, parts);
    return fmt::to_string(fmt::join(parts, separator));
  };
}

}  // namespace shardsmith::tokenizer
