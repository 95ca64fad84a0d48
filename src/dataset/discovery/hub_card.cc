#include "dataset/discovery/hub_card.h"

#include <fmt/ranges.h>
#include <fnmatch.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"

namespace shardsmith {
namespace {

std::vector<std::string> parts_of_path(std::string_view path) {
  std::vector<std::string> parts;
  for (size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = std::min(path.find('/', start), path.size());
    const std::string_view part = path.substr(start, end - start);
    if (!is_one_of(part, {"", "."})) parts.emplace_back(part);
  }
  return parts;
}

bool glob_matches(const std::vector<std::string>& glob, const std::vector<std::string>& path) {
  // For each count, whether the glob so far matches that many of the path's parts.
  std::vector<bool> reached(path.size() + 1);
  reached[0] = true;
  for (const std::string& part : glob) {
    if (part == "**") {
      std::fill(std::ranges::find(reached, true), reached.end(), true);
      continue;
    }
    for (size_t i = path.size(); i > 0; --i) {
      reached[i] = reached[i - 1] && fnmatch(part.c_str(), path[i - 1].c_str(), FNM_NOESCAPE) == 0;
    }
    reached[0] = false;
  }
  return reached.back();
}

// YAML's aliases let a short text stand for a vast or endless one, so all that is read is counted.
class CardReader {
 public:
  CardConfig config(const YAML::Node& node) {
    CardConfig result;
    result.name = text(node["config_name"]);
    result.is_default = result.name == "default" || node["default"].as<bool>(false);
    const std::string folder = node["data_dir"] ? text(node["data_dir"]) : "";
    for (const std::string& part : parts_of_path(folder)) result.data_dir += part + "/";
    for (const YAML::Node& files : items(node["data_files"])) {
      const std::string split = files.IsMap() ? text(files["split"]) : "train";
      for (const YAML::Node& glob : items(files.IsMap() ? files["path"] : files)) {
        result.add(split, text(glob));
      }
    }
    for (const auto& setting : node) {
      const std::string key = text(setting.first);
      if (!is_one_of(key, {"config_name", "default", "data_dir", "data_files", "description",
                           "version", "features"})) {
        result.unapplied.push_back(key);
      }
    }
    return result;
  }

  std::string features(const YAML::Node& node) {
    Json kept = fields(node, 0);
    for (auto feature = kept.begin(); feature != kept.end();) {
      feature = feature->value("_type", Json()) == "Value" ? kept.erase(feature) : ++feature;
    }
    return kept.empty() ? "" : dump({{"info", {{"features", kept}}}});
  }

  // One value stands for a list of one.
  std::vector<YAML::Node> items(const YAML::Node& node) {
    if (!node || node.IsNull()) return {};
    spend(node.size());
    if (!node.IsSequence()) return {node};
    return {node.begin(), node.end()};
  }

  std::string text(const YAML::Node& node) {
    auto value = node.as<std::string>();
    spend(value.size());
    return value;
  }

 private:
  void spend(size_t amount) {
    spent_ += amount + 1;
    if (spent_ > 2 * kLargestFrontMatter) throw DataError("its aliases make it too large");
  }

  Json fields(const YAML::Node& node, int depth) {
    Json result = Json::object();
    for (const YAML::Node& field : items(node)) result[text(field["name"])] = feature(field, depth);
    return result;
  }

  Json class_label(const YAML::Node& names) {
    Json list = Json::array();
    for (const auto& name : names) {
      if (names.IsMap() && text(name.first) != std::to_string(list.size())) {
        throw DataError("its class labels are not numbered from 0");
      }
      list.push_back(text(names.IsMap() ? name.second : name));
    }
    return {{"names", list}, {"_type", "ClassLabel"}};
  }

  Json feature(const YAML::Node& node, int depth) {
    constexpr int kDeepest = 32;
    if (depth > kDeepest) throw DataError("its features are nested too deeply");
    spend(64);
    if (node.IsSequence()) return fields(node, depth + 1);
    if (!node.IsMap()) {
      const std::string type = text(node);
      if (type == "image" || type == "audio")
        return {{"_type", type == "image" ? "Image" : "Audio"}};
      return {{"dtype", type}, {"_type", "Value"}};
    }
    if (node["class_label"]) return class_label(node["class_label"]["names"]);
    if (node["dtype"]) return feature(node["dtype"], depth + 1);
    if (node["struct"]) return fields(node["struct"], depth + 1);
    for (const auto& [key, type] : {std::pair("list", "List"), std::pair("sequence", "Sequence"),
                                    std::pair("large_list", "LargeList")}) {
      if (node[key]) return {{"feature", feature(node[key], depth + 1)}, {"_type", type}};
    }
    return {{"dtype", "null"}, {"_type", "Value"}};
  }

  size_t spent_ = 0;
};

}  // namespace

void CardConfig::add(const std::string& split, const std::string& glob) {
  std::vector<std::string> parts = parts_of_path(data_dir + glob);
  if (glob.find_first_of("*?[") == std::string::npos) {
    paths_.emplace(fmt::to_string(fmt::join(parts, "/")), Entry{size_++, split});
  } else {
    globs_.emplace_back(std::move(parts), Entry{size_++, split});
  }
}

std::vector<CardConfig::Entry> CardConfig::entries_of(std::string_view path) const {
  std::vector<Entry> entries;
  const auto take = [&](const Entry& entry) {
    if (std::ranges::count(entries, entry.split, &Entry::split) == 0) entries.push_back(entry);
  };
  for (auto [at, end] = paths_.equal_range(path); at != end; ++at) take(at->second);
  const std::vector<std::string> parts = parts_of_path(path);
  for (const auto& [glob, entry] : globs_) {
    if (glob_matches(glob, parts)) take(entry);
  }
  return entries;
}

const CardConfig* HubCard::default_config() const {
  const auto found = configs.size() == 1 ? configs.begin()
                                         : std::ranges::find_if(configs, &CardConfig::is_default);
  return found == configs.end() ? nullptr : &*found;
}

std::optional<std::string_view> front_matter_of(std::string_view text) {
  if (text.starts_with(kCardOrderMark)) text.remove_prefix(kCardOrderMark.size());
  text = trim(text);
  const size_t opening = text.find('\n');
  if (trim(text.substr(0, opening)) != "---") return {};
  for (size_t end = 0; (end = text.find("\n---", end + 1)) != std::string_view::npos;) {
    if (trim(text.substr(end, text.find('\n', end + 1) - end)) == "---") {
      return text.substr(opening + 1, end - opening);
    }
  }
  return {};
}

std::optional<HubCard> parse_hub_card(std::string_view text) {
  const std::optional<std::string_view> yaml = front_matter_of(text);
  if (!yaml) return {};
  if (yaml->size() > kLargestFrontMatter) {
    throw DataError("its front matter is past the limit of 16 MiB");
  }
  HubCard card;
  try {
    // A line in place of the opening rule keeps the numbers in messages right.
    const YAML::Node root = YAML::Load("\n" + std::string(*yaml));
    if (!root.IsMap()) return {};
    CardReader reader;
    for (const YAML::Node& config : reader.items(root["configs"])) {
      // Older cards have a bare list of names there.
      if (config.IsMap()) card.configs.push_back(reader.config(config));
    }
    for (const YAML::Node& info : reader.items(root["dataset_info"])) {
      card.features[info["config_name"] ? reader.text(info["config_name"]) : "default"] =
          reader.features(info["features"]);
    }
  } catch (const YAML::Exception& error) {
    fail<DataError>("its front matter is not that of a dataset card: {}", printable(error.what()));
  }
  return card;
}

}  // namespace shardsmith
