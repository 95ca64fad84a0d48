#include "tokenizer/huggingface/rewrites.h"

#include <utility>

#include "tokenizer/marks.h"
#include "tokenizer/unicode/unicode.h"

namespace shardsmith::tokenizer {
namespace {

std::string_view apply_one(const Rewrite& rewrite, std::string_view text, std::string& result) {
  result.clear();
  switch (rewrite.action) {
    case Rewrite::Action::kNfc:
      return to_nfc(text, result);
    case Rewrite::Action::kPrepend:
      return text.empty() ? text : result.append(rewrite.text).append(text);
    case Rewrite::Action::kMarksAsSpaces:
      append_with_marks_as_spaces(result, text);
      return result;
    case Rewrite::Action::kReplace:
      break;
  }
  for (size_t at = text.find(rewrite.found); at != std::string_view::npos;
       at = text.find(rewrite.found)) {
    result.append(text.substr(0, at)).append(rewrite.text);
    text.remove_prefix(at + rewrite.found.size());
  }
  return result += text;
}

class Rewriting : public Model {
 public:
  Rewriting(std::vector<Rewrite> rewrites, std::unique_ptr<Model> rest)
      : rewrites_(std::move(rewrites)), rest_(std::move(rest)) {}

  void encode(std::string_view text, Workspace& workspace, Ids& ids) const override {
    rest_->encode(apply(rewrites_, text, std::span(workspace.texts).first<2>()), workspace, ids);
  }

 private:
  std::vector<Rewrite> rewrites_;
  std::unique_ptr<Model> rest_;
};

class Spacer : public Model {
 public:
  Spacer(Spacing spacing, std::unique_ptr<Model> rest)
      : spacing_(spacing), rest_(std::move(rest)) {}

  void encode(std::string_view text, Workspace& workspace, Ids& ids) const override {
    if (text.empty()) return;
    const bool wanted = spacing_.prefix == Spacing::Prefix::kAlways ||
                        (spacing_.prefix == Spacing::Prefix::kFirst && workspace.opens_text);
    const bool present = text[0] == ' ' || (spacing_.marks_as_spaces && text.starts_with(kMark));
    std::string& spaced = workspace.texts[2] = wanted && !present ? " " : "";
    if (spacing_.marks_as_spaces) {
      append_with_marks_as_spaces(spaced, text);
    } else {
      spaced += text;
    }
    rest_->encode(spaced, workspace, ids);
  }

 private:
  Spacing spacing_;
  std::unique_ptr<Model> rest_;
};

}  // namespace

std::string_view apply(std::span<const Rewrite> rewrites, std::string_view text,
                       std::span<std::string, 2> storage) {
  for (const Rewrite& rewrite : rewrites) {
    text = apply_one(rewrite, text, storage[text.data() == storage[0].data() ? 1 : 0]);
  }
  return text;
}

std::unique_ptr<Model> with_rewrites(std::vector<Rewrite> rewrites, std::unique_ptr<Model> rest) {
  if (rewrites.empty()) return rest;
  return std::make_unique<Rewriting>(std::move(rewrites), std::move(rest));
}

std::unique_ptr<Model> with_spacing(Spacing spacing, std::unique_ptr<Model> rest) {
  if (spacing.prefix == Spacing::Prefix::kNever && !spacing.marks_as_spaces) return rest;
  return std::make_unique<Spacer>(spacing, std::move(rest));
}

}  // namespace shardsmith::tokenizer
