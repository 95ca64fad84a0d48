#include "tokenizer/huggingface/numbering.h"

#include <unordered_map>

namespace shardsmith::tokenizer {

std::vector<std::pair<uint32_t, const Json*>> number_added_tokens(const Json& file) {
  const Json& vocabulary = file.at("model").at("vocab");
  std::unordered_map<std::string_view, uint32_t> ids;
  for (const Json& entry : member(file, "added_tokens")) {
    const auto& content = entry.at("content").get_ref<const std::string&>();
    const auto own = vocabulary.find(content);
    ids[content] = own != vocabulary.end() ? own->get<uint32_t>() : kNoId;
  }
  for (uint32_t id = 0; vocabulary.is_array() && id < vocabulary.size(); ++id) {
    const auto added = ids.find(vocabulary[id].at(0).get_ref<const std::string&>());
    if (added != ids.end()) added->second = id;
  }
  std::vector<std::pair<uint32_t, const Json*>> numbered;
  auto next = static_cast<uint32_t>(vocabulary.size());
  for (const Json& entry : member(file, "added_tokens")) {
    const auto& content = entry.at("content").get_ref<const std::string&>();
    if (content.empty()) continue;
    uint32_t& id = ids[content];
    if (id == kNoId) id = next++;
    numbered.emplace_back(id, &entry);
  }
  return numbered;
}

}  // namespace shardsmith::tokenizer
