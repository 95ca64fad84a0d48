#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/bpe/bpe.h"
#include "tokenizer/huggingface/file.h"
#include "tokenizer/marks.h"

namespace shardsmith::tokenizer {
namespace {

// A byte-level token spells each printable byte as its Latin-1 character, and the others, in order,
// as the characters from U+0100.
std::optional<std::string> bytes_of_token(std::string_view token) {
  std::string bytes;
  for (size_t at = 0; at < token.size(); at += character_at(token, at).length) {
    const uint32_t code = character_at(token, at).code;
    if ((code > 0x20 && code < 0x7F) || (code > 0xA0 && code < 0x100 && code != 0xAD)) {
      bytes += static_cast<char>(code);
    } else if (code < 0x100 || code > 0x143) {
      return std::nullopt;
    } else if (code == 0x143) {
      bytes += '\xAD';
    } else {
      bytes += static_cast<char>(code <= 0x120 ? code - 0x100 : code - 0x121 + 0x7F);
    }
  }
  return bytes;
}

void check_model(const Json& model) {
  std::string type = model.value("type", model.contains("merges") ? "BPE" : "");
  if (type.empty()) type = model.at("vocab").is_array() ? "Unigram" : "WordPiece or WordLevel";
  if (type != "BPE") refuse("the model " + printable(type));
  if (!member(model, "dropout").is_null() && model.at("dropout") != 0) refuse("dropout");
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!member(model, affix).is_null() && !model.at(affix).get<std::string>().empty())
      refuse(affix);
  }
}

Vocabulary read_vocabulary(const Json& model) {
  Vocabulary tokens;
  for (const auto& [token, id] : model.at("vocab").get_ref<const Json::object_t&>()) {
    if (!id.is_number_unsigned() || id >= kIdLimit) {
      fail<DataError>("the id of '{}' is not a number below 2^31", printable(token));
    }
    tokens.put(token, id);
  }
  return tokens;
}

Unknowns read_unknowns(const Json& model, const Vocabulary& tokens, const Stages& stages) {
  Unknowns unknowns{.fused = flag(model, "fuse_unk"), .space_is_mark = stages.has_marks()};
  if (const Json& token = member(model, "unk_token"); !token.is_null()) {
    unknowns.id = tokens.find(token.get<std::string>()).value_or(kNoId);
  }
  int known = 0;
  bool whole = true;
  for (int byte = 0; !stages.byte_level && flag(model, "byte_fallback") && byte < 256; ++byte) {
    const auto id = tokens.find(fmt::format("<0x{:02X}>", byte));
    unknowns.byte_ids[byte] = id.value_or(0);
    known += id ? 1 : 0;
    whole = whole && (id || (byte < 0x80 && tokens.find(std::string(1, byte))));
  }
  if (known > 0 && !whole) refuse("byte_fallback without a token for each byte");
  unknowns.falls_back_on_bytes = known > 0;
  if (!stages.byte_level && unknowns.drops()) refuse("neither unk_token nor byte_fallback");
  return unknowns;
}

Merges read_merges(const Json& list, const Vocabulary& tokens, const Unknowns& unknowns) {
  std::set<uint32_t> stand_ins;
  if (unknowns.falls_back_on_bytes) {
    stand_ins.insert(unknowns.byte_ids.begin(), unknowns.byte_ids.end());
  } else {
    stand_ins.insert(unknowns.id);
  }
  Merges merges;
  uint32_t rank = 0;
  for (const Json& merge : list) {
    std::string joined = merge.is_array() ? merge.at(0) : merge;
    size_t cut = joined.size();
    if (merge.is_array()) {
      joined += merge.at(1).get_ref<const std::string&>();
    } else if (joined.starts_with("#version")) {
      continue;
    } else if (cut = std::min(joined.find(' '), cut); cut < joined.size()) {
      joined.erase(cut, 1);
    }
    const auto left = tokens.find(std::string_view(joined).substr(0, cut));
    const auto right = tokens.find(std::string_view(joined).substr(cut));
    const auto result = tokens.find(joined);
    if (!left || !right || !result) {
      fail<DataError>("the merge {} is not of tokens in its vocabulary", printable(merge.dump()));
    }
    if (stand_ins.contains(*left) || stand_ins.contains(*right) ||
        (unknowns.fuses() && *result == unknowns.id)) {
      refuse("merges of its unknown token or of byte_fallback tokens");
    }
    merges.put(*left, *right, rank++, *result);
  }
  return merges;
}

BpeDefinition read_bpe(const Json& model, const Vocabulary& tokens, const Stages& stages) {
  BpeDefinition bpe{.byte_level = stages.byte_level,
                    .whole_words_first = flag(model, "ignore_merges"),
                    .patterns = stages.patterns,
                    .unknowns = read_unknowns(model, tokens, stages)};
  bpe.merges = read_merges(member(model, "merges"), tokens, bpe.unknowns);
  for (const auto& [token, id] : tokens) {
    std::optional<std::string> seen = token;
    if (stages.byte_level) seen = bytes_of_token(token);
    if (stages.has_marks()) seen = with_marks_as_spaces(token);
    if (seen && !seen->empty()) bpe.vocabulary.put(std::move(*seen), id);
  }
  return bpe;
}

struct Added {
  std::vector<AddedToken> in_raw_text;
  std::vector<AddedToken> in_normalized_text;
};

// Like tokenizers, it numbers new tokens in order, whatever ids the file gives them.
Added read_added(const Json& list, const Stages& stages, bool parse_special, Vocabulary& tokens) {
  Added added;
  std::array<std::string, 2> storage;
  for (const Json& entry : list) {
    const std::string content = entry.at("content");
    if (content.empty()) continue;
    const auto id = tokens.find(content).value_or(static_cast<uint32_t>(tokens.size()));
    tokens.put(content, id);
    AddedToken token{content, id, flag(entry, "lstrip"), flag(entry, "rstrip"),
                     flag(entry, "special") && !parse_special};
    if (flag(entry, "single_word") && !token.is_plain_text) refuse("a single_word added token");
    const bool normalized = flag(entry, "normalized");
    if (normalized) token.text = apply(stages.rewrites, content, storage);
    // There the white space has become marks, which are not stripped.
    if (normalized && stages.normalizer_makes_marks() && !token.is_plain_text &&
        (token.strips_left || token.strips_right)) {
      refuse("lstrip or rstrip on a normalized added token");
    }
    if (token.text.empty()) continue;
    (normalized ? added.in_normalized_text : added.in_raw_text).push_back(std::move(token));
  }
  return added;
}

// The file need not say which tokens have which roles, so usual names are the last resort.
std::optional<uint32_t> find_role(const char* role, const Json& file, const Json& config,
                                  const Vocabulary& tokens,
                                  std::initializer_list<std::string_view> usual) {
  for (const Json* roles : {&member(file, "role_to_token"), &config}) {
    const Json& given = member(*roles, role);
    const Json& name = given.is_object() ? member(given, "content") : given;
    if (name.is_string()) return tokens.find(name.get<std::string>());
  }
  for (const std::string_view name : usual) {
    const auto is_it = [&](const Json& token) { return token.at("content") == name; };
    if (std::ranges::any_of(member(file, "added_tokens"), is_it)) return tokens.find(name);
  }
  return std::nullopt;
}

Loaded load(const Json& file, const Json& config, const TokenizerOptions& options) {
  if (!member(file, "model").is_object()) throw DataError("it is JSON, but not a tokenizer.json");
  if (const auto version = file.value("version", "1.0"); !is_one_of(version, {"1.0", "2.0"})) {
    refuse("the file version " + printable(version));
  }
  check_model(file.at("model"));
  const Stages stages = read_stages(file);
  Vocabulary tokens = read_vocabulary(file.at("model"));
  BpeDefinition bpe = read_bpe(file.at("model"), tokens, stages);
  Added added = read_added(member(file, "added_tokens"), stages, options.parse_special, tokens);

  TokenizerInfo info{
      .kind = "huggingface-bpe",
      .bos_id =
          find_role("bos_token", file, config, tokens,
                    {"<|begin_of_text|>", "<bos>", "<s>", "<|startoftext|>", "<|endoftext|>"}),
      .eos_id = find_role("eos_token", file, config, tokens,
                          {"<|end_of_text|>", "<eos>", "</s>", "<|endoftext|>"}),
      .pad_id = find_role("pad_token", file, config, tokens, {"<pad>", "<|pad|>", "<|padding|>"})};
  if (bpe.unknowns.id != kNoId) info.unk_id = bpe.unknowns.id;
  for (const auto& [token, id] : tokens)
    info.vocab_size = std::max(info.vocab_size, int64_t{id} + 1);
  choose_ends(options, [&](const std::string& text) { return tokens.find(text); }, info);

  Model model = with_spacing(stages.spacing, bpe_model(std::move(bpe)));
  model = with_added_tokens(std::move(added.in_normalized_text), std::move(model));
  model = with_rewrites(stages.rewrites, std::move(model));
  return {with_added_tokens(std::move(added.in_raw_text), std::move(model)), info};
}

}  // namespace

Loaded load_huggingface(std::string_view file, std::string_view config,
                        const TokenizerOptions& options) {
  check_json_depth(config);
  const Json parsed_config = config.empty() ? Json() : Json::parse(config, nullptr, false);
  if (parsed_config.is_discarded())
    throw DataError("the tokenizer_config.json beside it is not JSON");
  try {
    return load(parse_json<Json>(file), parsed_config, options);
  } catch (const Json::exception& error) {
    fail<DataError>("it is not a whole tokenizer.json: {}", printable(error.what()));
  }
}

}  // namespace shardsmith::tokenizer
