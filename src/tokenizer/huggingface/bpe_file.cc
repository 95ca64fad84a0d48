#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "tokenizer/bpe/bpe.h"
#include "tokenizer/huggingface/file.h"
#include "tokenizer/marks.h"

namespace shardsmith::tokenizer {
namespace {

Unknowns read_unknowns(const Json& model, const Vocabulary& tokens, bool byte_level,
                       bool has_marks) {
  Unknowns unknowns{.fused = flag(model, "fuse_unk"), .space_is_mark = has_marks};
  if (const Json& token = member(model, "unk_token"); !token.is_null()) {
    unknowns.id = tokens.find(token.get<std::string>()).value_or(kNoId);
  }
  int known = 0;
  bool whole = true;
  for (int byte = 0; !byte_level && flag(model, "byte_fallback") && byte < 256; ++byte) {
    const auto id = tokens.find(fmt::format("<0x{:02X}>", byte));
    unknowns.byte_ids[byte] = id.value_or(0);
    known += id ? 1 : 0;
    whole = whole && (id || (byte < 0x80 && tokens.find(std::string(1, byte))));
  }
  if (known > 0 && !whole) refuse("byte_fallback without a token for each byte");
  unknowns.falls_back_on_bytes = known > 0;
  if (!byte_level && unknowns.drops()) refuse("neither unk_token nor byte_fallback");
  return unknowns;
}

Merges read_merges(const Json& list, const Vocabulary& tokens, const Unknowns& unknowns,
                   std::string_view prefix) {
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
    const bool has_prefix = std::string_view(joined).substr(cut).starts_with(prefix);
    const auto result = tokens.find(joined.erase(cut, prefix.size()));
    if (!left || !right || !has_prefix || !result) {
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

std::string affix_of(const Json& model, const char* key) {
  return member(model, key).is_null() ? "" : model.at(key).get<std::string>();
}

BpeDefinition read_bpe(const Json& model, const Vocabulary& tokens, bool byte_level,
                       bool has_marks) {
  BpeDefinition bpe{.byte_level = byte_level,
                    .whole_words_first = flag(model, "ignore_merges"),
                    .unknowns = read_unknowns(model, tokens, byte_level, has_marks)};
  bpe.merges = read_merges(member(model, "merges"), tokens, bpe.unknowns,
                           affix_of(model, "continuing_subword_prefix"));
  for (const auto& [token, id] : tokens) {
    std::optional<std::string> seen = token;
    if (byte_level) seen = bytes_of_token(token);
    if (has_marks) seen = with_marks_as_spaces(token);
    if (seen && !seen->empty()) bpe.vocabulary.put(std::move(*seen), id);
  }
  return bpe;
}

// The patterns, if the model can do all the splitting itself, which is the faster way.
std::optional<std::vector<Pattern>> own_patterns(const Stages& stages, bool has_marks) {
  const Spacing& spacing = stages.spacing;
  const bool has_other_spacing =
      spacing.mark != kSpaceMark &&
      (spacing.mark != " " || (has_marks && spacing.prefix != Spacing::Prefix::kNever));
  if (spacing.squeezes || has_other_spacing || (has_marks && stages.byte_level))
    return std::nullopt;
  std::vector<Pattern> patterns;
  for (const Splitter& splitter : stages.splitters) {
    if (splitter.needs_spaces && has_marks) continue;
    if (!splitter.pattern) return std::nullopt;
    const Pattern& pattern = patterns.emplace_back(*splitter.pattern);
    if (has_marks ? !pattern.is_local() : pattern.family == Pattern::Family::kBeforeSpaces) {
      return std::nullopt;
    }
  }
  return patterns;
}

}  // namespace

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

Model read_bpe_model(const Json& model, const Vocabulary& tokens, Stages& stages) {
  if (!member(model, "dropout").is_null() && model.at("dropout") != 0) refuse("dropout");
  const auto seen_affix = [&](const char* key) {
    const std::string affix = affix_of(model, key);
    const std::optional<std::string> seen = stages.byte_level ? bytes_of_token(affix) : affix;
    if (seen != affix || affix.size() > 60) refuse_stage(key, affix);
    return affix;
  };
  const std::string prefix = seen_affix("continuing_subword_prefix");
  const std::string suffix = seen_affix("end_of_word_suffix");
  if (!prefix.empty() || !suffix.empty()) {
    BpeDefinition bpe = read_bpe(model, tokens, stages.byte_level, false);
    return with_splitting(stages, affixed_bpe_model(std::move(bpe), prefix, suffix));
  }
  const bool has_marks = stages.normalizer_makes_marks || stages.spacing.mark == kSpaceMark;
  std::optional<std::vector<Pattern>> patterns = own_patterns(stages, has_marks);
  BpeDefinition bpe = read_bpe(model, tokens, stages.byte_level, patterns && has_marks);
  if (!patterns) return with_splitting(stages, bpe_word_model(std::move(bpe)));
  if (stages.normalizer_makes_marks) {
    stages.rewrites.back() = [](std::string_view text, std::string& storage) -> std::string_view {
      storage.clear();
      append_with_marks_as_spaces(storage, text);
      return storage;
    };
  }
  bpe.patterns = std::move(*patterns);
  return with_marks_as_spacing(stages.spacing, bpe_model(std::move(bpe)));
}

}  // namespace shardsmith::tokenizer
