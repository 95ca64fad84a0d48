#include <algorithm>
#include <bit>
#include <bitset>
#include <map>
#include <set>

#include "base/hash.h"
#include "base/utf8.h"
#include "tokenizer/huggingface/numbering.h"
#include "tokenizer/signature/huggingface_steps.h"
#include "tokenizer/signature/signature.h"

namespace shardsmith::tokenizer {
namespace {

// Whether no text can give the unknown token.
bool knows_every_byte(const Json& model, bool byte_level) {
  const Json& vocabulary = model.at("vocab");
  std::bitset<256> known;
  for (uint32_t code = 0; code < (byte_level ? 0x144 : 0x100); ++code) {
    std::string token = byte_level ? "" : fmt::format("<0x{:02X}>", code);
    if (byte_level) append_utf8(token, code);
    const auto bytes = byte_level ? bytes_of_token(token) : std::string(1, static_cast<char>(code));
    if (bytes && vocabulary.contains(token)) known.set(static_cast<uint8_t>((*bytes)[0]));
  }
  return known.all() && (byte_level || flag(model, "byte_fallback"));
}

Json model_options(const Json& model, bool byte_level) {
  const auto text_or = [&](const char* key, const char* otherwise) {
    return member(model, key).is_null() ? Json(otherwise) : model.at(key);
  };
  if (model.at("vocab").is_array()) {
    return Json::array({"Unigram", member(model, "unk_id"), flag(model, "byte_fallback")});
  }
  if (!is_bpe_model(model)) {
    return Json::array({"WordPiece", text_or("unk_token", "[UNK]"),
                        text_or("continuing_subword_prefix", "##"),
                        model.value("max_input_chars_per_word", Json(100))});
  }
  const Json prefix = text_or("continuing_subword_prefix", "");
  const Json suffix = text_or("end_of_word_suffix", "");
  const bool has_affix = prefix != "" || suffix != "";  // NOLINT(readability-container-size-empty)
  const Json unknown =
      !has_affix && knows_every_byte(model, byte_level) ? Json() : member(model, "unk_token");
  return Json::array({"BPE", unknown, !unknown.is_null() && flag(model, "fuse_unk"),
                      !byte_level && flag(model, "byte_fallback"), flag(model, "ignore_merges"),
                      prefix, suffix});
}

void hash_vocabulary(const Json& vocabulary, Hasher& hasher) {
  hasher.add_number(std::ssize(vocabulary));
  if (vocabulary.is_object()) {
    // The keys are sorted.
    for (const auto& [token, id] : vocabulary.get_ref<const Json::object_t&>()) {
      hasher.add_item(token);
      hasher.add_number(id.get<int64_t>());
    }
    return;
  }
  for (const Json& piece : vocabulary) {
    hasher.add_item(piece.at(0).get_ref<const std::string&>());
    // Each save by tokenizers may change a score's last bit, and -0 is 0.
    hasher.add_number(std::bit_cast<uint32_t>(piece.at(1).get<float>() + 0.0F));
  }
}

void hash_merges(const Json& merges, Hasher& hasher) {
  for (const Json& merge : merges) {
    if (merge.is_array()) {
      for (const Json& part : merge) hasher.add_item(part.get_ref<const std::string&>());
    } else if (const std::string_view pair = merge.get_ref<const std::string&>();
               !pair.starts_with("#version")) {
      const size_t cut = std::min(pair.find(' '), pair.size());
      hasher.add_item(pair.substr(0, cut));
      hasher.add_item(pair.substr(std::min(cut + 1, pair.size())));
    }
  }
}

using TokensByText = std::map<std::string_view, std::pair<uint32_t, const Json*>>;

// Without a normalizer, `normalized` only says which tokens are looked for first. That matters
// where a text can spell two of them in one place. Returns those for which it cannot.
std::set<std::string_view> tokens_that_stand_alone(const TokensByText& tokens) {
  std::set<std::string_view> alone;
  bool strips = false;
  bool has_spaces = false;
  for (const auto& [text, token] : tokens) {
    if (flag(*token.second, "single_word")) return {};
    strips = strips || flag(*token.second, "lstrip") || flag(*token.second, "rstrip");
    has_spaces = has_spaces || text.find_first_of(" \t\r\n") != std::string_view::npos;
    alone.insert(text);
  }
  if (strips && has_spaces) return {};
  for (const auto& [text, token] : tokens) {
    constexpr size_t kLongestCompared = 200;
    if (text.size() > kLongestCompared) return {};
    for (size_t at = 0; at < text.size(); ++at) {
      const std::string_view tail = text.substr(at);
      // Only if some token starts with this byte can one start here.
      const auto first = tokens.lower_bound(tail.substr(0, 1));
      if (first == tokens.end() || first->first[0] != tail[0]) continue;
      // Tokens that start here and reach to the end, or past it.
      if (const auto next = tokens.lower_bound(tail);
          at > 0 && next != tokens.end() && next->first.starts_with(tail)) {
        const auto after = std::next(next);
        if (next->first != text || (after != tokens.end() && after->first.starts_with(tail))) {
          alone.erase(text);
          auto other = alone.lower_bound(tail);
          while (other != alone.end() && other->starts_with(tail)) other = alone.erase(other);
        }
      }
      // Those that end earlier.
      for (size_t length = 1; length < tail.size(); ++length) {
        if (!tokens.contains(tail.substr(0, length))) continue;
        alone.erase(text);
        alone.erase(tail.substr(0, length));
      }
    }
  }
  return alone;
}

Json added_token_options(const Json& file, bool has_normalizer) {
  TokensByText tokens;
  for (const auto& [id, entry] : number_added_tokens(file)) {
    tokens[entry->at("content").get_ref<const std::string&>()] = {id, entry};
  }
  const auto alone =
      has_normalizer ? std::set<std::string_view>() : tokens_that_stand_alone(tokens);
  Json options = Json::array();
  for (const auto& [text, token] : tokens) {
    const Json& entry = *token.second;
    options.push_back(Json::array({text, token.first, flag(entry, "special"), flag(entry, "lstrip"),
                                   flag(entry, "rstrip"), flag(entry, "single_word"),
                                   flag(entry, "normalized") && !alone.contains(text)}));
  }
  return options;
}

}  // namespace

std::string huggingface_signature(const Json& file) {
  const CanonicalSteps steps = canonical_steps(file);
  const Json& model = file.at("model");
  Hasher hasher;
  hasher.add_item("huggingface");
  hasher.add_item(Json::array({steps.normalizers, steps.pre_tokenizers, steps.byte_level,
                               model_options(model, steps.byte_level),
                               added_token_options(file, !steps.normalizers.empty())})
                      .dump());
  hash_vocabulary(model.at("vocab"), hasher);
  hash_merges(member(model, "merges"), hasher);
  return hasher.hex();
}

}  // namespace shardsmith::tokenizer
