#include <algorithm>
#include <utility>

#include "base/text.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/huggingface/file.h"
#include "tokenizer/huggingface/numbering.h"
#include "tokenizer/pieces/pieces.h"

namespace shardsmith::tokenizer {
namespace {

// Old files do not name it.
std::string type_of_model(const Json& model) {
  if (const Json& type = member(model, "type"); !type.is_null()) return type;
  if (model.contains("merges")) return "BPE";
  if (model.contains("continuing_subword_prefix")) return "WordPiece";
  return model.at("vocab").is_array() ? "Unigram" : "WordLevel";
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

// Of two equal pieces, the later counts.
Vocabulary read_scored_pieces(const Json& model) {
  const auto& pieces = model.at("vocab").get_ref<const Json::array_t&>();
  if (pieces.empty()) throw DataError("its vocabulary is empty");
  Vocabulary tokens;
  tokens.reserve(pieces.size());
  for (uint32_t id = 0; id < pieces.size(); ++id) tokens.put(pieces[id].at(0), id);
  return tokens;
}

uint32_t unknown_of(const Json& model, const Vocabulary& tokens) {
  if (const Json& id = member(model, "unk_id"); !id.is_null() && model.at("vocab").is_array()) {
    if (id.get<size_t>() >= model.at("vocab").size()) throw DataError("its unk_id is no piece's");
    return id;
  }
  const Json& token = member(model, "unk_token");
  return token.is_null() ? kNoId : tokens.find(token.get<std::string>()).value_or(kNoId);
}

PlainSpecials plain_specials(const Json& file, const Vocabulary& tokens, bool parse_special) {
  PlainSpecials specials;
  for (const Json& entry : member(file, "added_tokens")) {
    const auto id = tokens.find(entry.at("content").get<std::string>());
    if (id && flag(entry, "special") && !parse_special) specials.add(*id);
  }
  return specials;
}

Model read_wordpiece(const Json& model, const Vocabulary& tokens, PlainSpecials specials) {
  const Json& longest = model.at("max_input_chars_per_word");
  return wordpiece_model(tokens, {model.at("continuing_subword_prefix"),
                                  longest.is_null() ? SIZE_MAX : longest.get<size_t>(),
                                  unknown_of(model, tokens), std::move(specials)});
}

Model read_unigram(const Json& model, const Vocabulary& tokens, PlainSpecials specials) {
  std::vector<double> scores;
  for (const Json& piece : model.at("vocab")) scores.push_back(piece.at(1));
  return word_unigram_model(tokens, {std::move(scores), unknown_of(model, tokens),
                                     flag(model, "byte_fallback"), std::move(specials)});
}

struct Added {
  std::vector<AddedToken> in_raw_text;
  std::vector<AddedToken> in_normalized_text;
};

Added read_added(const Json& file, const Stages& stages, bool parse_special, Vocabulary& tokens) {
  Added added;
  for (const auto& [id, listed] : number_added_tokens(file)) {
    const Json& entry = *listed;
    const std::string content = entry.at("content");
    tokens.put(content, id);
    AddedToken token{content, id, flag(entry, "lstrip"), flag(entry, "rstrip"),
                     flag(entry, "special") && !parse_special};
    if (flag(entry, "single_word") && !token.is_plain_text) refuse("a single_word added token");
    const bool normalized = flag(entry, "normalized");
    if (normalized) token.text = as_normalized(stages, content);
    // There the white space has become marks, which are not stripped.
    if (normalized && stages.normalizer_makes_marks && !token.is_plain_text &&
        (token.strips_left || token.strips_right)) {
      refuse("lstrip or rstrip on a normalized added token");
    }
    if (token.text.empty()) continue;
    (normalized ? added.in_normalized_text : added.in_raw_text).push_back(std::move(token));
  }
  return added;
}

}  // namespace

Loaded load_huggingface(const Json& file, const Json& config, const TokenizerOptions& options) {
  if (!member(file, "model").is_object()) throw DataError("it is JSON, but not a tokenizer.json");
  if (const auto version = file.value("version", "1.0"); !is_one_of(version, {"1.0", "2.0"})) {
    refuse("the file version " + printable(version));
  }
  const Json& described = file.at("model");
  const std::string type = type_of_model(described);
  if (!is_one_of(type, {"BPE", "WordPiece", "Unigram"})) refuse_stage("model", type);
  Stages stages = read_stages(file);
  if (stages.byte_level && type != "BPE") refuse("ByteLevel with the model " + type);
  Vocabulary tokens =
      type == "Unigram" ? read_scored_pieces(described) : read_vocabulary(described);
  Model model;
  if (type == "BPE") {
    model = read_bpe_model(described, tokens, stages);
  } else {
    const auto read = type == "Unigram" ? read_unigram : read_wordpiece;
    model = with_splitting(
        stages, read(described, tokens, plain_specials(file, tokens, options.parse_special)));
  }

  TokenizerInfo info{.kind = "huggingface-" + ascii_lower(type)};
  if (const uint32_t id = unknown_of(described, tokens); id != kNoId) info.unk_id = id;
  Added added = read_added(file, stages, options.parse_special, tokens);
  for (const auto& [token, id] : tokens)
    info.vocab_size = std::max(info.vocab_size, int64_t{id} + 1);
  read_roles(file, config, tokens, info);
  choose_ends(options, [&](const std::string& text) { return tokens.find(text); }, info);

  model = with_added_tokens(std::move(added.in_normalized_text), std::move(model));
  model = with_rewrites(std::move(stages.rewrites), std::move(model));
  return {with_added_tokens(std::move(added.in_raw_text), std::move(model)), info};
}

}  // namespace shardsmith::tokenizer
