#include "tokenizer/folder/bare_model.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "tokenizer/signature/signature.h"

namespace shardsmith::tokenizer {
namespace {

// T5's sentinels follow its pieces, the last one first.
std::vector<Json> sentinels_of(const Json& config) {
  constexpr int64_t kMostSentinels = 100'000;
  const Json& name = member(config, "tokenizer_class");
  const bool is_t5 = name == "T5Tokenizer" || name == "T5TokenizerFast";
  const Json& stated = member(config, "extra_ids");
  const int64_t count = stated.is_null() ? (is_t5 ? 100 : 0) : stated.get<int64_t>();
  if (count > kMostSentinels) throw DataError("its folder has more than 100,000 extra_ids");
  std::vector<Json> sentinels;
  for (int64_t i = count - 1; i >= 0; --i) {
    sentinels.push_back(token_entry(fmt::format("<extra_id_{}>", i), true));
  }
  return sentinels;
}

std::vector<AddedToken> number_folder_tokens(const BareModel& model, FolderTokens folder,
                                             int64_t size, bool parse_special) {
  if (folder.in_file.empty()) folder.in_file = sentinels_of(folder.config);
  std::vector<AddedToken> tokens;
  int64_t next = size;
  for (const Json& entry : merge_added_tokens(folder)) {
    const std::string& text = content_of(entry);
    if (text.empty()) continue;
    if (flag(entry, "single_word") && (parse_special || !flag(entry, "special"))) {
      refuse("a single_word added token");
    }
    const int64_t stated = entry.value("id", int64_t{-1});
    const std::optional<uint32_t> own = model.find(text);
    if (own && stated >= 0 && stated != *own) {
      fail<DataError>(
          "its folder gives '{}' the id {}, but the file gives it {}. Save the model's "
          "tokenizer.json into the folder, or name the file itself for its own ids.",
          printable(text), stated, *own);
    }
    // A stated id within the model gives a placeholder a new name.
    const bool keeps_id = stated >= 0 && (stated < size || model.keeps_gaps);
    const int64_t id = own ? *own : (keeps_id ? stated : next);
    if (id >= kIdLimit) fail<DataError>("the id of '{}' is not below 2^31", printable(text));
    next = std::max(next, id + 1);
    tokens.push_back({.text = text,
                      .id = static_cast<uint32_t>(id),
                      .strips_left = flag(entry, "lstrip"),
                      .strips_right = flag(entry, "rstrip"),
                      .is_plain_text = flag(entry, "special")});
  }
  std::ranges::stable_sort(tokens, {}, &AddedToken::id);
  return tokens;
}

}  // namespace

std::vector<AddedToken> add_folder_tokens(const BareModel& model, const FolderTokens& folder,
                                          const TokenizerOptions& options, TokenizerInfo& info) {
  std::map<uint32_t, AddedToken> by_id;
  for (const AddedToken& token : model.specials) by_id[token.id] = token;
  std::vector<AddedToken> news;
  for (const AddedToken& token :
       number_folder_tokens(model, folder, info.vocab_size, options.parse_special)) {
    const bool is_own =
        model.find(token.text) && (by_id.contains(token.id) || token.id == info.unk_id);
    if (!is_own || !token.is_plain_text || token.strips_left || token.strips_right) {
      news.push_back(token);
    }
    by_id[token.id] = token;
  }
  info.signature = with_added_signature(std::move(info.signature), news);

  std::vector<AddedToken> tokens;
  for (auto& [id, token] : by_id) {
    info.vocab_size = std::max(info.vocab_size, int64_t{id} + 1);
    tokens.push_back(std::move(token));
  }
  const auto find = [&](const std::string& text) {
    const auto token = std::ranges::find(tokens, text, &AddedToken::text);
    return token != tokens.end() ? token->id : model.find(text);
  };
  for (const auto& [role, id] :
       {std::pair("bos_token", &info.bos_id), std::pair("eos_token", &info.eos_id),
        std::pair("pad_token", &info.pad_id)}) {
    const Json& token = member(folder.config, role);
    if (is_token(token)) *id = find(content_of(token));
  }
  choose_ends(options, find, info);
  return tokens;
}

Model with_folder_tokens(std::vector<AddedToken> tokens, bool parse_special, Model rest) {
  for (AddedToken& token : tokens) token.is_plain_text = token.is_plain_text && !parse_special;
  return with_added_tokens(std::move(tokens), std::move(rest));
}

}  // namespace shardsmith::tokenizer
