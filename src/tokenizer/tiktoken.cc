// A rank file has a line for each token: its bytes in base64, a space, and its rank. The split
// pattern and the special tokens are not in the file, so they go by the encoding's name.

#include <arrow/util/base64.h>

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "tokenizer/bpe/bpe.h"
#include "tokenizer/decoding/decoder.h"
#include "tokenizer/folder/bare_model.h"
#include "tokenizer/signature/signature.h"

namespace shardsmith::tokenizer {
namespace {

using Family = Pattern::Family;

struct Encoding {
  std::string name;
  /// The start of the SHA-256 of its published file.
  std::string_view hash;
  Pattern pattern;
  /// The first ends a text. The one named kBegin starts one, if there is one.
  std::vector<AddedToken> specials;
};

constexpr std::string_view kBegin = "<|begin_of_text|>";

std::vector<Encoding> encodings() {
  const std::string end = "<|endoftext|>";
  return {
      {"gpt2", "", {Family::kGpt2}, {{end, 50256}}},
      {"r50k_base", "306cd27f03c1a714eca7108e03d66b7d", {Family::kGpt2}, {{end, 50256}}},
      {"p50k_base", "94b5ca7dff4d00767bc256fdd1b27e5b", {Family::kGpt2}, {{end, 50256}}},
      {"cl100k_base",
       "223921b76ee99bde995b7ff738513eef",
       {.family = Family::kCl100k, .whole_tail = true},
       {{end, 100257},
        {"<|fim_prefix|>", 100258},
        {"<|fim_middle|>", 100259},
        {"<|fim_suffix|>", 100260},
        {"<|endofprompt|>", 100276}}},
      {"o200k_base",
       "446a9538cb6c348e3516120d7c08b09f",
       {Family::kO200k},
       {{end, 199999}, {"<|endofprompt|>", 200018}}},
      {"llama3",
       "",
       {Family::kCl100k},
       {{"<|end_of_text|>", 128001}, {std::string(kBegin), 128000}}},
      {"qwen2",
       "",
       {Family::kCl100k, 1},
       {{end, 151643}, {"<|im_start|>", 151644}, {"<|im_end|>", 151645}}},
  };
}

Encoding find_encoding(std::string_view hash, const std::optional<std::string>& name) {
  std::vector<std::string> names;
  for (const Encoding& encoding : encodings()) {
    const bool named = name && (*name == encoding.name || *name + "_base" == encoding.name);
    if (named || (!name && !encoding.hash.empty() && hash.starts_with(encoding.hash))) {
      return encoding;
    }
    names.push_back(encoding.name);
  }
  fail<UsageError>("{} Name one of {} with --pattern.",
                   name ? fmt::format("There is no pattern '{}'.", printable(*name))
                        : "A tiktoken rank file does not say how to split text.",
                   quoted_list(names));
}

Vocabulary parse_ranks(std::string_view rest) {
  Vocabulary vocabulary;
  for (int64_t number = 1; !rest.empty(); ++number) {
    const size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
    const std::string_view line = trim(rest.substr(0, length));
    rest.remove_prefix(length);
    if (line.empty()) continue;
    const std::string_view encoded = line.substr(0, line.find_first_of(" \t"));
    const auto rank = parse_number<uint32_t>(trim(line.substr(encoded.size())));
    const auto token = arrow::util::base64_decode(encoded);
    if (!rank || *rank >= kIdLimit || !token.ok() || token->empty()) {
      fail<DataError>("line {} is not a token in base64 and its rank", number);
    }
    vocabulary.put(*token, *rank);
  }
  return vocabulary;
}

// The file as tiktoken writes it, which is how OpenAI's own are published.
std::string in_order_of_ranks(const Vocabulary& vocabulary) {
  std::vector<std::pair<uint32_t, std::string_view>> tokens;
  tokens.reserve(vocabulary.size());
  for (const auto& [token, rank] : vocabulary) tokens.emplace_back(rank, token);
  if (!std::ranges::is_sorted(tokens)) std::ranges::sort(tokens);
  std::string file;
  for (const auto& [rank, token] : tokens) {
    file.append(arrow::util::base64_encode(token)).append(" ").append(std::to_string(rank)) += '\n';
  }
  return file;
}

Decoder rank_decoder(std::string_view file, std::span<const AddedToken> added) {
  TokenTexts tokens;
  for (const auto& [token, rank] : parse_ranks(file)) tokens[rank].text = token;
  for (const AddedToken& token : added) tokens[token.id] = {token.text, token.is_plain_text};
  return byte_decoder(std::move(tokens));
}

}  // namespace

Loaded load_tiktoken(std::string_view file, const FolderTokens& folder,
                     const TokenizerOptions& options) {
  BpeDefinition bpe{.vocabulary = parse_ranks(file), .byte_level = true, .whole_words_first = true};
  std::string ranks = in_order_of_ranks(bpe.vocabulary);
  const std::string hash = to_hex(sha256(ranks));
  Encoding encoding = find_encoding(hash, options.pattern);
  bpe.patterns = {encoding.pattern};
  for (int byte = 0; byte < 256; ++byte) {
    if (!bpe.vocabulary.find(std::string(1, static_cast<char>(byte)))) {
      fail<DataError>("it has no token for the byte {}", byte);
    }
  }
  TokenizerInfo info{.kind = "tiktoken",
                     .pattern = encoding.name,
                     .signature = tiktoken_signature(ranks, encoding.name),
                     .other_hashes = {hash + " " + encoding.name}};
  for (const auto& [text, rank] : bpe.vocabulary) {
    const std::string_view token = text;
    info.vocab_size = std::max(info.vocab_size, int64_t{rank} + 1);
    for (size_t at = 1; at < token.size(); ++at) {
      const auto left = bpe.vocabulary.find(token.substr(0, at));
      if (!left) continue;
      const auto right = bpe.vocabulary.find(token.substr(at));
      if (right) bpe.merges.put(*left, *right, rank, rank);
    }
    // Other ranks may borrow a pattern, but not special ids that they use themselves.
    if (!encoding.specials.empty() && rank == encoding.specials[0].id) encoding.specials.clear();
  }
  Vocabulary specials;
  for (AddedToken& special : encoding.specials) {
    special.is_plain_text = true;
    specials.put(special.text, special.id);
    info.vocab_size = std::max(info.vocab_size, int64_t{special.id} + 1);
  }
  const auto find = [&](const std::string& text) {
    return specials.find(text) ? specials.find(text) : bpe.vocabulary.find(text);
  };
  if (!encoding.specials.empty()) {
    info.eos_id = encoding.specials[0].id;
    info.bos_id = specials.find(kBegin).value_or(encoding.specials[0].id);
  }
  const std::vector<AddedToken> added =
      add_folder_tokens({find, encoding.specials, true}, folder, options, info);
  return {with_folder_tokens(added, options.parse_special, bpe_model(std::move(bpe))), info,
          [ranks = std::move(ranks), added] { return rank_decoder(ranks, added); }};
}

}  // namespace shardsmith::tokenizer
