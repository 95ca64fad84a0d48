#include "pack/column_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace shardsmith {

void Spellings::add(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    Known& known = known_[name_key(name)];
    if (std::ranges::count(known.seen, name) == 0) known.seen.push_back(name);
  }
}

void Spellings::add_usual(const std::vector<std::string>& names) {
  for (const std::string& name : names) known_[name_key(name)].usual = name;
}

std::vector<std::string> Spellings::of(std::vector<std::string> names, const std::string& input,
                                       Warnings& warnings) const {
  std::map<std::string, int> uses;
  for (const std::string& name : names) ++uses[name_key(name)];
  for (std::string& name : names) {
    const std::string key = name_key(name);
    const auto known = known_.find(key);
    // In science, T and t are seldom one thing.
    if (known == known_.end() || key.size() < 2 || uses[key] > 1) continue;
    const auto& [usual, seen] = known->second;
    if (seen.size() == 1 && usual.empty() && name != seen[0]) {
      warnings.add(fmt::format("{}: its column '{}' is taken for '{}' of the earlier rows", input,
                               printable(name), printable(seen[0])));
    }
    if (seen.size() == 1) name = seen[0];
    // "File Name" is a way to type file_name, but "Filename" is a way to type filename.
    if (seen.empty()) name = key == "filename" && ascii_lower(name) == key ? key : usual;
  }
  return names;
}

}  // namespace shardsmith
