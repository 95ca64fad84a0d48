#include <arrow/util/base64.h>

#include <array>
#include <utility>

#include "base/text.h"
#include "tokenizer/huggingface/file.h"
#include "tokenizer/marks.h"
#include "tokenizer/unicode/forms.h"

namespace shardsmith::tokenizer {
namespace {

Rewrite read_replace(const Json& stage) {
  return
      [search = read_search(stage.at("pattern")), content = stage.at("content").get<std::string>()](
          std::string_view text, std::string& storage) -> std::string_view {
        storage.clear();
        search.replace_all(text, content, storage);
        return storage;
      };
}

Rewrite read_precompiled(const Json& stage) {
  const Json& rules = member(stage, "precompiled_charsmap");
  const auto blob = arrow::util::base64_decode(rules.is_null() ? "" : rules.get<std::string>());
  if (!blob.ok()) throw DataError("its precompiled_charsmap is not in base64");
  return precompiled_rules(*blob);
}

Rewrite read_normalizer(const std::string& type, const Json& stage) {
  if (type == "NFC") return std::bind_front(to_form, Form::kNfc);
  if (type == "NFD") return std::bind_front(to_form, Form::kNfd);
  if (type == "NFKC") return std::bind_front(to_form, Form::kNfkc);
  if (type == "NFKD") return std::bind_front(to_form, Form::kNfkd);
  if (type == "Lowercase") return lowering_case();
  if (type == "StripAccents") return removing(Trait::kAccent);
  if (type == "Nmt") return nmt_cleaning();
  if (type == "Strip") return stripping(stage.at("strip_left"), stage.at("strip_right"));
  if (type == "Replace") return read_replace(stage);
  if (type == "Precompiled") return read_precompiled(stage);
  if (type != "Prepend") refuse_stage("normalizer", type);
  return [start = stage.at("prepend").get<std::string>()](std::string_view text,
                                                          std::string& storage) {
    return text.empty() ? text : storage.assign(start).append(text);
  };
}

void read_bert_normalizer(const Json& stage, std::vector<Rewrite>& rewrites) {
  const bool lowers = stage.at("lowercase");
  rewrites.push_back(bert_cleaning(stage.at("clean_text"), stage.at("handle_chinese_chars")));
  if (flag(stage, "strip_accents", lowers)) {
    rewrites.emplace_back(std::bind_front(to_form, Form::kNfd));
    rewrites.push_back(removing(Trait::kNonspacing));
  }
  if (lowers) rewrites.push_back(lowering_case());
}

// The result is part of the text, or lies in one of the two strings.
std::string_view rewritten(std::span<const Rewrite> rewrites, std::string_view text,
                           std::span<std::string, 2> storage) {
  const size_t most = most_normalized(text.size());
  size_t unused = 0;
  for (const Rewrite& rewrite : rewrites) {
    text = rewrite(text, storage[unused]);
    check_normalized(text.size(), most);
    if (text.data() == storage[unused].data()) unused = 1 - unused;
  }
  return text;
}

}  // namespace

void read_normalizers(const Json& file, Stages& stages) {
  for (const Json* stage : stages_in(member(file, "normalizer"), "normalizers")) {
    const std::string type = stage->at("type");
    if (type == "BertNormalizer") {
      read_bert_normalizer(*stage, stages.rewrites);
    } else {
      stages.rewrites.push_back(read_normalizer(type, *stage));
    }
    stages.normalizer_makes_marks = type == "Replace" && stage->at("content") == kSpaceMark &&
                                    member(stage->at("pattern"), "String") == " ";
  }
}

std::string as_normalized(const Stages& stages, std::string_view content) {
  std::array<std::string, 2> storage;
  return std::string(rewritten(stages.rewrites, content, storage));
}

Model with_rewrites(std::vector<Rewrite> rewrites, Model rest) {
  if (rewrites.empty()) return rest;
  return [rewrites = std::move(rewrites), rest = std::move(rest)](std::string_view text,
                                                                  Workspace& workspace, Ids& ids) {
    if (text.empty()) return;
    rest(rewritten(rewrites, text, std::span(workspace.texts).first<2>()), workspace, ids);
  };
}

}  // namespace shardsmith::tokenizer
