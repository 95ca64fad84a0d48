#include "tokenizer/folder/folder_tokens.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "io/folder.h"
#include "io/reader.h"

namespace shardsmith::tokenizer {
namespace {

constexpr std::array kRoles = {"bos_token", "eos_token", "unk_token", "sep_token",
                               "pad_token", "cls_token", "mask_token"};

std::vector<Json> named_tokens(const Json& config) {
  std::vector<Json> named;
  const auto add = [&](const Json& token) {
    if (is_token(token)) named.push_back(token_entry(token, true));
  };
  for (const char* role : kRoles) add(member(config, role));
  for (const auto& [key, token] : config.items()) {
    if (key.ends_with("_token") && std::ranges::count(kRoles, key) == 0) add(token);
  }
  const Json& extra = member(config, "extra_special_tokens");
  std::ranges::for_each(extra.empty() ? member(config, "additional_special_tokens") : extra, add);
  return named;
}

FolderTokens read_tokens(const std::string& folder, Json in_file) {
  FolderTokens tokens{read_folder_file(folder, "tokenizer_config.json"), std::move(in_file)};
  const Json listed = member(tokens.config, "added_tokens_decoder");
  // The other two files are older than that list, and are read only without it.
  if (const Json map =
          listed.is_null() ? read_folder_file(folder, "special_tokens_map.json") : Json();
      !map.is_null()) {
    tokens.config.update(map);
  }
  tokens.named = named_tokens(tokens.config);
  std::set<std::string> specials;
  for (const Json& token : tokens.named) specials.insert(content_of(token));
  std::set<std::string> with_role;
  for (const char* role : kRoles) {
    if (const Json& token = member(tokens.config, role); is_token(token)) {
      with_role.insert(content_of(token));
    }
  }

  std::map<uint32_t, Json> by_id;
  for (const auto& [key, token] : listed.items()) {
    const auto id = parse_number<uint32_t>(key);
    if (!id) fail<DataError>("its folder has an added token with the id '{}'", printable(key));
    by_id[*id] = token_entry(token, flag(token, "special"));
    if (with_role.contains(content_of(token))) by_id[*id]["special"] = true;
  }
  if (listed.is_null()) {
    const Json ids = read_folder_file(folder, "added_tokens.json");
    for (const auto& [text, id] : ids.items()) {
      by_id[id.get<uint32_t>()] = token_entry(text, specials.contains(text));
    }
    // Where both have a token, the tokenizer.json knows more of it.
    std::map<std::string, const Json*> known;
    for (const Json& token : tokens.in_file) known[content_of(token)] = &token;
    for (auto& [id, token] : by_id) {
      if (const auto own = known.find(content_of(token)); own != known.end()) token = *own->second;
    }
  }
  for (auto& [id, token] : by_id) {
    token["id"] = id;
    tokens.numbered.push_back(std::move(token));
  }
  return tokens;
}

}  // namespace

const std::string& content_of(const Json& token) {
  return (token.is_object() ? token.at("content") : token).get_ref<const std::string&>();
}

Json token_entry(const Json& token, bool is_special) {
  return {{"content", content_of(token)},
          {"special", is_special},
          {"normalized", flag(token, "normalized", !is_special)},
          {"lstrip", flag(token, "lstrip")},
          {"rstrip", flag(token, "rstrip")},
          {"single_word", flag(token, "single_word")}};
}

Json read_folder_file(const std::string& folder, const char* name) {
  constexpr int64_t kLargestList = 256 << 20;
  const std::string path = io::join(folder, name);
  const io::Status status = io::status(path);
  if (status.kind == io::Kind::kMissing) return {};
  if (status.size > kLargestList) fail<DataError>("the {} beside it is larger than 256 MiB", name);
  const std::string text = io::transcoded(io::read_file(path), path, "");
  check_json_depth(text);
  Json parsed = Json::parse(text, nullptr, false);
  if (!parsed.is_object()) fail<DataError>("the {} beside it is not JSON, or no object", name);
  return parsed;
}

FolderTokens read_folder_tokens(const std::string& folder, Json in_file) {
  try {
    return read_tokens(folder, std::move(in_file));
  } catch (const Json::exception& error) {
    fail<DataError>("the added tokens of its folder are damaged: {}", printable(error.what()));
  }
}

Json merge_added_tokens(const FolderTokens& folder) {
  Json merged = Json::array();
  std::map<std::string, size_t> places;
  const auto add = [&](const Json& token, bool replaces) {
    const auto [place, is_new] = places.emplace(content_of(token), merged.size());
    if (is_new || replaces) merged[place->second] = token;
  };
  for (const Json& token : folder.in_file) add(token, true);
  for (const Json& token : folder.numbered) add(token, true);
  for (const Json& token : folder.named) add(token, false);
  return merged;
}

}  // namespace shardsmith::tokenizer
