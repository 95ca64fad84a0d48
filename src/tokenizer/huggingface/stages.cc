#include <algorithm>
#include <utility>

#include "base/text.h"
#include "tokenizer/huggingface/file.h"
#include "tokenizer/marks.h"
#include "tokenizer/unicode/unicode.h"

namespace shardsmith::tokenizer {
namespace {

using Action = Rewrite::Action;
using Family = Pattern::Family;
using Prefix = Spacing::Prefix;

// Calls visit(type, stage) for a stage, or for each of a sequence.
template <typename Visit>
void for_each_stage(const Json& stage, const char* members, const Visit& visit, int depth = 0) {
  if (stage.is_null()) return;
  const auto type = stage.at("type").get<std::string>();
  if (type != "Sequence") return visit(type, stage);
  if (depth == 8) refuse("sequences nested more than 8 deep");
  for (const Json& inner : stage.at(members)) for_each_stage(inner, members, visit, depth + 1);
}

[[noreturn]] void refuse_stage(std::string_view role, std::string_view type) {
  refuse(fmt::format("the {} {}", role, printable(type)));
}

Rewrite read_normalizer(const std::string& type, const Json& stage) {
  if (type == "NFC") return {Action::kNfc};
  if (type == "Prepend") return {Action::kPrepend, stage.at("prepend")};
  if (type != "Replace") refuse_stage("normalizer", type);
  const Json& found = member(stage.at("pattern"), "String");
  if (found.is_null() || found.get_ref<const std::string&>().empty()) {
    refuse_stage("normalizer", "Replace with a regular expression");
  }
  return {Action::kReplace, stage.at("content"), found};
}

Prefix prefix_of(const std::string& scheme) {
  if (!is_one_of(scheme, {"always", "first", "never"})) refuse_stage("prepend_scheme", scheme);
  if (scheme == "never") return Prefix::kNever;
  return scheme == "first" ? Prefix::kFirst : Prefix::kAlways;
}

void read_metaspace(const Json& stage, const char* scheme_key, Stages& stages) {
  if (stage.at("replacement") != kSpaceMark)
    refuse("Metaspace with a replacement other than U+2581");
  if (stage.value("whitespace_match", "only_space") != "only_space") {
    refuse_stage("pre-tokenizer", "WhitespaceSplit");
  }
  if (!stages.patterns.empty()) refuse("Metaspace after another pre-tokenizer");
  const Json& scheme = member(stage, scheme_key);
  const char* const usual = flag(stage, "add_prefix_space", true) ? "always" : "never";
  stages.spacing = {prefix_of(scheme.is_null() ? usual : scheme.get<std::string>()), true};
}

void read_split(const Json& stage, Stages& stages) {
  const Json& literal = member(stage.at("pattern"), "String");
  const std::string behavior = name_key(stage.value("behavior", "Isolated"));
  const bool inverted = flag(stage, "invert");
  if (!literal.is_null()) {
    // No space is left to split at.
    if (stages.has_marks() && !inverted && literal == " ") return;
    if (!stages.has_marks() || inverted || literal != kSpaceMark || behavior != "mergedwithnext") {
      refuse_stage("pre-tokenizer", "Split on " + literal.dump());
    }
    stages.patterns.push_back({Family::kBeforeSpaces});
    return;
  }
  const Json& regex = stage.at("pattern").at("Regex");
  const auto expression = (regex.is_object() ? regex.at("pattern") : regex).get<std::string>();
  const std::optional<Pattern> pattern = pattern_of_expression(expression);
  if (!pattern) refuse_stage("pre-tokenizer", "Split with the pattern " + expression);
  // Known patterns leave nothing between their matches, so these all keep just the matches.
  if (behavior != "isolated" && !(behavior == "removed" && inverted)) {
    refuse_stage("pre-tokenizer", "Split with the behavior " + stage.value("behavior", ""));
  }
  stages.patterns.push_back(*pattern);
}

void read_pre_tokenizer(const std::string& type, const Json& stage, Stages& stages) {
  if (type == "Split") {
    read_split(stage, stages);
  } else if (type == "Digits") {
    stages.patterns.push_back(
        {flag(stage, "individual_digits") ? Family::kEachDigit : Family::kDigitRuns});
  } else if (type == "Metaspace") {
    read_metaspace(stage, "prepend_scheme", stages);
    if (flag(stage, "split", true)) stages.patterns.push_back({Family::kBeforeSpaces});
  } else if (type == "ByteLevel") {
    if (flag(stage, "add_prefix_space")) {
      if (!stages.patterns.empty()) refuse("add_prefix_space after another pre-tokenizer");
      stages.spacing.prefix = Prefix::kAlways;
    }
    if (flag(stage, "use_regex", true)) stages.patterns.push_back({Family::kGpt2});
    stages.byte_level = true;
  } else {
    refuse_stage("pre-tokenizer", type);
  }
}

std::string_view apply_one(const Rewrite& rewrite, std::string_view text, std::string& result) {
  result.clear();
  switch (rewrite.action) {
    case Action::kNfc:
      return to_nfc(text, result);
    case Action::kPrepend:
      return text.empty() ? text : result.append(rewrite.text).append(text);
    case Action::kMarksAsSpaces:
      append_with_marks_as_spaces(result, text);
      return result;
    case Action::kReplace:
      break;
  }
  for (size_t at = text.find(rewrite.found); at != std::string_view::npos;
       at = text.find(rewrite.found)) {
    result.append(text.substr(0, at)).append(rewrite.text);
    text.remove_prefix(at + rewrite.found.size());
  }
  return result += text;
}

}  // namespace

Stages read_stages(const Json& file) {
  Stages stages;
  for_each_stage(member(file, "normalizer"), "normalizers", [&](auto& type, auto& stage) {
    stages.rewrites.push_back(read_normalizer(type, stage));
  });
  if (!stages.rewrites.empty() && stages.rewrites.back().found == " " &&
      stages.rewrites.back().text == kSpaceMark) {
    stages.rewrites.back() = {Action::kMarksAsSpaces};
  }
  for_each_stage(member(file, "piece_normalizer"), "", [&](auto& type, auto& stage) {
    if (type == "Metaspace") return read_metaspace(stage, "prepend", stages);
    if (type != "PrefixSpace") refuse_stage("piece normalizer", type);
    if (stages.has_marks()) refuse("PrefixSpace together with U+2581 for spaces");
    stages.spacing.prefix = Prefix::kAlways;
  });
  for_each_stage(member(file, "pre_tokenizer"), "pretokenizers", [&](auto& type, auto& stage) {
    if (stages.byte_level) refuse_stage("pre-tokenizer", type + " after ByteLevel");
    read_pre_tokenizer(type, stage, stages);
  });
  stages.byte_level = stages.byte_level || flag(file.at("model"), "byte_level");
  if (stages.has_marks() &&
      (stages.byte_level || !std::ranges::all_of(stages.patterns, &Pattern::is_local))) {
    refuse("U+2581 for spaces together with ByteLevel or a split pattern");
  }
  return stages;
}

std::string_view apply(std::span<const Rewrite> rewrites, std::string_view text,
                       std::span<std::string, 2> storage) {
  for (const Rewrite& rewrite : rewrites) {
    text = apply_one(rewrite, text, storage[text.data() == storage[0].data() ? 1 : 0]);
  }
  return text;
}

Model with_rewrites(std::vector<Rewrite> rewrites, Model rest) {
  if (rewrites.empty()) return rest;
  return [rewrites = std::move(rewrites), rest = std::move(rest)](std::string_view text,
                                                                  Workspace& workspace, Ids& ids) {
    rest(apply(rewrites, text, std::span(workspace.texts).first<2>()), workspace, ids);
  };
}

Model with_spacing(Spacing spacing, Model rest) {
  if (spacing.prefix == Prefix::kNever && !spacing.marks_as_spaces) return rest;
  return [spacing, rest = std::move(rest)](std::string_view text, Workspace& workspace, Ids& ids) {
    if (text.empty()) return;
    const bool wanted = spacing.prefix == Prefix::kAlways ||
                        (spacing.prefix == Prefix::kFirst && workspace.opens_text);
    const bool present =
        text[0] == ' ' || (spacing.marks_as_spaces && text.starts_with(kSpaceMark));
    std::string& spaced = workspace.texts[2] = wanted && !present ? " " : "";
    if (spacing.marks_as_spaces) {
      append_with_marks_as_spaces(spaced, text);
    } else {
      spaced += text;
    }
    rest(spaced, workspace, ids);
  };
}

}  // namespace shardsmith::tokenizer
