#include <ranges>
#include <utility>

#include "base/utf8.h"
#include "tokenizer/huggingface/file.h"
#include "tokenizer/marks.h"

namespace shardsmith::tokenizer {
namespace {

bool wants_prefix(const Spacing& spacing, const Workspace& workspace) {
  return spacing.prefix == Spacing::Prefix::kAlways ||
         (spacing.prefix == Spacing::Prefix::kFirst && workspace.opens_text);
}

void append_with_marks(std::string_view text, const std::string& mark, bool prefixed,
                       std::string& result) {
  if (prefixed && text[0] != ' ' && !text.starts_with(mark)) result += mark;
  for (size_t space = text.find(' '); space != std::string_view::npos; space = text.find(' ')) {
    result.append(text.substr(0, space)).append(mark);
    text.remove_prefix(space + 1);
  }
  result += text;
}

void append_squeezed(std::string_view text, const std::string& mark, bool prefixed,
                     std::string& result) {
  const Traits traits;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    Character character{};
    for (; at < text.size(); at += character.length) {
      character = character_at(text, at);
      if (traits.has(character.code, Trait::kWhite)) break;
    }
    const std::string_view word = text.substr(start, at - start);
    at += character.length;
    if (word.empty()) continue;
    if (std::exchange(prefixed, true) && !word.starts_with(mark)) result += mark;
    result += word;
  }
}

Model with_spacing(const Spacing& spacing, Model rest) {
  if (spacing.prefix == Spacing::Prefix::kNever && spacing.mark == " " && !spacing.squeezes) {
    return rest;
  }
  return [spacing, rest = std::move(rest)](std::string_view text, Workspace& workspace, Ids& ids) {
    std::string& spaced = workspace.texts[2];
    spaced.clear();
    const auto append = spacing.squeezes ? append_squeezed : append_with_marks;
    append(text, spacing.mark, wants_prefix(spacing, workspace), spaced);
    check_normalized(spaced.size(), most_normalized(text.size()));
    if (!spaced.empty()) rest(spaced, workspace, ids);
  };
}

}  // namespace

Model with_splitting(const Stages& stages, Model word_model) {
  const bool has_cuts = stages.cuts != SafeCuts::kNone;
  Model model = has_cuts ? std::move(word_model) : with_cache(stages.cuts, std::move(word_model));
  for (const Splitter& splitter : std::views::reverse(stages.splitters)) {
    model = splitter.before(std::move(model));
  }
  model = with_spacing(stages.spacing, std::move(model));
  Model cached = has_cuts ? with_cache(stages.cuts, model) : model;
  return [sometimes_prefixed = has_cuts && stages.spacing.prefix == Spacing::Prefix::kFirst,
          model = std::move(model),
          cached = std::move(cached)](std::string_view text, Workspace& workspace, Ids& ids) {
    // The cache holds a first word with its prefix.
    if (sometimes_prefixed && !workspace.opens_text) {
      const std::string_view word = text.substr(0, text.find(' '));
      if (!word.empty()) model(word, workspace, ids);
      text.remove_prefix(word.size());
    }
    if (!text.empty()) cached(text, workspace, ids);
  };
}

Model with_marks_as_spacing(const Spacing& spacing, Model rest) {
  const bool has_marks = spacing.mark == kSpaceMark;
  if (spacing.prefix == Spacing::Prefix::kNever && !has_marks) return rest;
  return [=, rest = std::move(rest)](std::string_view text, Workspace& workspace, Ids& ids) {
    if (text.empty()) return;
    const bool present = text[0] == ' ' || text.starts_with(spacing.mark);
    std::string& spaced = workspace.texts[2] =
        wants_prefix(spacing, workspace) && !present ? " " : "";
    if (has_marks) {
      append_with_marks_as_spaces(spaced, text);
    } else {
      spaced += text;
    }
    rest(spaced, workspace, ids);
  };
}

}  // namespace shardsmith::tokenizer
