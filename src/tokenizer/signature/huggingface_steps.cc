#include "tokenizer/signature/huggingface_steps.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace shardsmith::tokenizer {
namespace {

constexpr std::string_view kByteLevelPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// tokenizers 1.0 writes the second of each for the first, which matches the same.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kRespelledPatterns = {
    {{R"((?<!\n)^)", R"(\A)"},
     {R"((?<!\n)^ )", R"(\A )"},
     {R"((?<!\n)^ +)", R"(\A +)"},
     {R"((?:\r?\n)+(?!\r?\n))", R"((?:\r?\n)+)"}}};

// Whether Oniguruma and fancy-regex may read it differently.
bool depends_on_syntax(std::string_view pattern) {
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '^' && (at == 0 || pattern[at - 1] != '[')) return true;
    // A counted repeat, which only one of them takes as possessive.
    const bool counts = pattern[at] == ',' || is_digits(pattern.substr(at, 1));
    if (counts && pattern.substr(at + 1).starts_with("}+")) return true;
  }
  return std::ranges::any_of(
      std::array{"$", "(?m", "(?s", "[:", "\\h", "\\H", "\\w", "\\W", "\\b", "\\B", "\\Z"},
      [&](const char* part) { return pattern.find(part) != std::string_view::npos; });
}

Json canonical_pattern(const Json& given) {
  const Json& regex = member(given, "Regex");
  if (regex.is_null()) return {{"String", member(given, "String")}};
  std::string pattern = regex.is_object() ? regex.at("pattern") : regex;
  const Json syntax = regex.is_object() ? member(regex, "syntax") : Json("oniguruma");
  for (const auto& [spelling, other] : kRespelledPatterns) {
    if (syntax == "oniguruma" && pattern == spelling) pattern = other;
  }
  return {{"Regex", pattern}, {"syntax", depends_on_syntax(pattern) ? syntax : Json()}};
}

Json split_step(const Json& pattern, const std::string& behavior, bool inverts = false) {
  return Json::array({"Split", canonical_pattern(pattern), name_key(behavior), inverts});
}

std::string behavior_in(const Json& stage) {
  return member(stage, "behavior").is_null() ? "Isolated" : stage.at("behavior");
}

Json normalizer_step(const Json& stage) {
  const Json& type = member(stage, "type");
  if (type == "BertNormalizer") {
    const bool lowers = flag(stage, "lowercase", true);
    return Json::array({type, flag(stage, "clean_text", true),
                        flag(stage, "handle_chinese_chars", true),
                        flag(stage, "strip_accents", lowers), lowers});
  }
  if (type == "Strip") {
    return Json::array({type, flag(stage, "strip_left", true), flag(stage, "strip_right", true)});
  }
  if (type == "Replace") {
    return Json::array({type, canonical_pattern(stage.at("pattern")), member(stage, "content")});
  }
  return stage;
}

void add_metaspace(const Json& stage, const char* scheme_key, Json& steps) {
  if (member(stage, "whitespace_match") == "any_unicode") {
    steps.push_back({{"type", "WhitespaceSplit"}});
  }
  const Json& scheme = member(stage, scheme_key);
  const Json usual = flag(stage, "add_prefix_space", true) ? "always" : "never";
  steps.push_back(
      Json::array({"Metaspace", member(stage, "replacement"), scheme.is_null() ? usual : scheme}));
}

void add_pre_tokenizer(const Json& stage, CanonicalSteps& canonical) {
  Json& steps = canonical.pre_tokenizers;
  const Json& type = member(stage, "type");
  // After ByteLevel a step sees letters that stand for bytes, among which only digits look as ever.
  const bool cuts_digits =
      type == "Digits" || (type == "Split" && [&] {
        const Json pattern = canonical_pattern(stage.at("pattern")).value("Regex", Json("none"));
        return pattern.get<std::string>().find_first_not_of("[0-9]") == std::string::npos;
      }());
  if (canonical.byte_level && !cuts_digits) steps.push_back("after ByteLevel");

  if (type == "Metaspace") {
    add_metaspace(stage, "prepend_scheme", steps);
    if (!flag(stage, "split", true)) return;
    steps.push_back(split_step({{"String", member(stage, "replacement")}}, "MergedWithNext"));
  } else if (type == "ByteLevel") {
    if (flag(stage, "add_prefix_space")) steps.push_back("PrefixSpace");
    canonical.byte_level = true;
    if (!flag(stage, "use_regex", true)) return;
    steps.push_back(split_step({{"Regex", kByteLevelPattern}}, "Isolated"));
  } else if (type == "Split") {
    steps.push_back(split_step(stage.at("pattern"), behavior_in(stage), flag(stage, "invert")));
  } else if (type == "Digits") {
    const bool each = flag(stage, "individual_digits");
    steps.push_back(canonical.byte_level
                        ? split_step({{"Regex", "[0-9]"}}, each ? "Isolated" : "Contiguous")
                        : Json::array({type, each}));
  } else if (type == "Punctuation") {
    steps.push_back(Json::array({type, name_key(behavior_in(stage))}));
  } else {
    steps.push_back(stage);
  }
}

}  // namespace

CanonicalSteps canonical_steps(const Json& file) {
  CanonicalSteps canonical;
  for (const Json* stage : stages_in(member(file, "normalizer"), "normalizers")) {
    canonical.normalizers.push_back(normalizer_step(*stage));
  }

  if (const Json& piece = member(file, "piece_normalizer"); member(piece, "type") == "Metaspace") {
    add_metaspace(piece, "prepend", canonical.pre_tokenizers);
  } else if (!piece.is_null()) {
    canonical.pre_tokenizers.push_back(member(piece, "type"));
  }
  for (const Json* stage : stages_in(member(file, "pre_tokenizer"), "pretokenizers")) {
    add_pre_tokenizer(*stage, canonical);
  }
  canonical.byte_level = canonical.byte_level || flag(file.at("model"), "byte_level");
  return canonical;
}

}  // namespace shardsmith::tokenizer
