#include "tokenizer/decoding/steps.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/text.h"
#include "tokenizer/decoding/decoder.h"

namespace shardsmith::tokenizer {
namespace {

using TokenList = std::vector<std::string>;

void replace_in_token(std::string& token, std::string_view found, std::string_view content) {
  size_t at = found.empty() ? std::string::npos : token.find(found);
  if (at == std::string::npos) return;
  std::string result;
  size_t done = 0;
  for (; at != std::string::npos; at = token.find(found, done)) {
    result.append(token, done, at - done).append(content);
    done = at + found.size();
  }
  token = std::move(result.append(token, done));
}

// Undoes the spaces that splitting English puts before punctuation and contractions.
void clean_up(std::string& token) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kRules = {
      {{" .", "."},
       {" ?", "?"},
       {" !", "!"},
       {" ,", ","},
       {" ' ", "'"},
       {" n't", "n't"},
       {" 'm", "'m"},
       {" do not", " don't"},
       {" 's", "'s"},
       {" 've", "'ve"},
       {" 're", "'re"}}};
  if (token.find_first_of(".?!,' ", 1) == std::string::npos) return;
  for (const auto& [found, content] : kRules) replace_in_token(token, found, content);
}

void fuse_tokens(TokenList& tokens) {
  for (size_t i = 1; i < tokens.size(); ++i) tokens[0] += tokens[i];
  tokens.resize(1);
}

void decode_byte_level(TokenList& tokens) {
  for (std::string& token : tokens) token = bytes_of_token(token).value_or(token);
  fuse_tokens(tokens);
  tokens[0] = with_replacement_characters(std::move(tokens[0]), Fault::kUnfinishedCharacter);
}

std::optional<char> fallback_byte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  const char* const end = &token[5];
  if (std::from_chars(&token[3], end, byte, 16).ptr != end) return std::nullopt;
  return static_cast<char>(byte);
}

// A run of bytes with any fault in it is lost whole.
void decode_fallback_bytes(TokenList& tokens) {
  TokenList result;
  for (size_t i = 0; i < tokens.size(); ++i) {
    std::string bytes;
    for (std::optional<char> byte; i < tokens.size() && (byte = fallback_byte(tokens[i])); ++i) {
      bytes += *byte;
    }
    if (!is_utf8(bytes)) {
      result.insert(result.end(), bytes.size(), "\xEF\xBF\xBD");
    } else if (!bytes.empty()) {
      result.push_back(std::move(bytes));
    }
    if (i < tokens.size()) result.push_back(std::move(tokens[i]));
  }
  tokens = std::move(result);
}

DecodingStep metaspace_step(const Json& decoder) {
  const Json& scheme = member(decoder, "prepend_scheme");
  const bool has_prefix =
      scheme.is_null() ? flag(decoder, "add_prefix_space", true) : scheme != "never";
  return [has_prefix, mark = decoder.at("replacement").get<std::string>()](TokenList& tokens) {
    if (has_prefix) replace_in_token(tokens[0], mark, "");
    for (std::string& token : tokens) replace_in_token(token, mark, " ");
  };
}

DecodingStep word_piece_step(const Json& decoder) {
  return [prefix = decoder.value("prefix", "##"),
          cleans = flag(decoder, "cleanup", true)](TokenList& tokens) {
    for (size_t i = 1; i < tokens.size(); ++i) {
      tokens[i] = tokens[i].starts_with(prefix) ? tokens[i].substr(prefix.size()) : " " + tokens[i];
    }
    if (cleans) std::ranges::for_each(tokens, clean_up);
  };
}

DecodingStep suffix_step(const Json& decoder) {
  return [suffix = decoder.value("suffix", "</w>")](TokenList& tokens) {
    for (std::string& token : tokens) {
      replace_in_token(token, suffix, &token == &tokens.back() ? "" : " ");
    }
  };
}

DecodingStep strip_step(const Json& decoder) {
  return [content = decoder.at("content").get<std::string>(), start = decoder.value("start", 0U),
          stop = decoder.value("stop", 0U)](TokenList& tokens) {
    for (std::string& token : tokens) {
      std::string_view kept = token;
      for (uint32_t i = 0; i < start && !content.empty() && kept.starts_with(content); ++i) {
        kept.remove_prefix(content.size());
      }
      for (uint32_t i = 0; i < stop && !content.empty() && kept.ends_with(content); ++i) {
        kept.remove_suffix(content.size());
      }
      token = std::string(kept);
    }
  };
}

DecodingStep replace_step(const Json& decoder) {
  std::string content = decoder.at("content");
  if (content.size() > 64) refuse("a Replace decoder that puts in more than 64 bytes");
  return [search = read_search(decoder.at("pattern")),
          content = std::move(content)](TokenList& tokens) {
    std::string result;
    for (std::string& token : tokens) {
      result.clear();
      search.replace_all(token, content, result);
      token = result;
    }
  };
}

DecodingStep ctc_step(const Json& decoder) {
  return [pad = decoder.value("pad_token", "<pad>"), cleans = flag(decoder, "cleanup", true),
          delimiter = decoder.value("word_delimiter_token", "|")](TokenList& tokens) {
    tokens.erase(std::ranges::unique(tokens).begin(), tokens.end());
    for (std::string& token : tokens) {
      replace_in_token(token, pad, "");
      if (!cleans) continue;
      clean_up(token);
      replace_in_token(token, delimiter, " ");
    }
    std::erase(tokens, "");
  };
}

DecodingStep read_decoding_step(const std::string& type, const Json& decoder) {
  if (type == "ByteLevel") return decode_byte_level;
  if (type == "ByteFallback") return decode_fallback_bytes;
  if (type == "Fuse") return fuse_tokens;
  if (type == "Metaspace") return metaspace_step(decoder);
  if (type == "WordPiece") return word_piece_step(decoder);
  if (type == "BPEDecoder") return suffix_step(decoder);
  if (type == "Strip") return strip_step(decoder);
  if (type == "Replace") return replace_step(decoder);
  if (type == "CTC") return ctc_step(decoder);
  refuse_stage("decoder", type);
}

size_t weight_of(const TokenList& tokens) {
  size_t weight = tokens.size();
  for (const std::string& token : tokens) weight += token.size();
  return weight;
}

}  // namespace

void run_decoding_steps(std::span<const DecodingStep> steps, std::vector<std::string>& tokens) {
  const size_t limit = 64 * weight_of(tokens);
  for (const DecodingStep& step : steps) {
    if (tokens.empty()) return;
    step(tokens);
    if (weight_of(tokens) > limit) {
      throw DataError("the tokenizer's decoders make a text more than 64 times as long");
    }
  }
}

std::vector<DecodingStep> read_decoding_steps(const Json& decoder) {
  std::vector<DecodingStep> steps;
  for (const Json* stage : stages_in(decoder, "decoders")) {
    steps.push_back(read_decoding_step(stage->at("type"), *stage));
  }
  return steps;
}

}  // namespace shardsmith::tokenizer
