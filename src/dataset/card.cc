#include "dataset/card.h"

#include <fmt/ranges.h>
#include <fnmatch.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "dataset/discovery/hub_card.h"
#include "formats/yaml_text.h"
#include "io/folder.h"
#include "shardsmith/error.h"

namespace shardsmith {
namespace {

constexpr std::string_view kHashLead = "shardsmith dataset_hash";

constexpr std::string_view kAddedLead = "Columns added with shardsmith, row by row as in";

constexpr std::string_view kBody = R"(
This dataset was packed by shardsmith. Its shards are standard files; `manifest.json` lists them
with their rows and checksums, and `shardsmith info` gives a summary.

```python
import shardsmith
rows = shardsmith.open(path, split=name)

import datasets
splits = datasets.load_dataset(path)
```

Each pack rewrites `configs` above. Anything else that you write in this file is kept.
)";

constexpr const char* kDataFiles = "data_files";

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    lines.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return lines;
}

// Of the shards, or of one group's side files.
std::string data_files(const Manifest& manifest, size_t column, std::string_view newline = "\n",
                       std::optional<size_t> group = {}) {
  const std::string indent(column, ' ');
  std::string yaml =
      fmt::format("{}:{}{}", kDataFiles, manifest.shards.empty() ? " []" : "", newline);
  for (const std::string& split : split_names(manifest.shards)) {
    yaml += fmt::format("{0}- split: \"{1}\"{2}{0}  path:{2}", indent, split, newline);
    for (const ShardEntry& shard : manifest.shards) {
      if (shard.split != split) continue;
      const std::string& path = group ? shard.sides[*group].path : shard.path;
      yaml += fmt::format("{}  - \"{}\"{}", indent, path, newline);
    }
  }
  return yaml;
}

// Null where it is absent, or the parent is no mapping. Looking with [] would add it.
YAML::Node member_of(const YAML::Node& parent, const char* key) {
  return parent.IsMap() && parent[key] ? parent[key] : YAML::Node();
}

// The Hub takes a single value wherever it takes a list.
std::vector<YAML::Node> items_of(const YAML::Node& node) {
  if (node.IsSequence()) return {node.begin(), node.end()};
  return node.IsNull() ? std::vector<YAML::Node>() : std::vector{node};
}

// Empty unless the config is ours.
std::string stated_hash(const YAML::Node& config) {
  const std::string description = member_of(config, "description").Scalar();
  const size_t lead = description.find(kHashLead);
  if (lead == std::string::npos) return "";
  const std::string_view rest = trim(std::string_view(description).substr(lead + kHashLead.size()));
  return std::string(rest.substr(0, rest.find_first_not_of("0123456789abcdef")));
}

void replace_hash(std::string& text, const std::string& stated, const Manifest& manifest) {
  const size_t at = text.find(stated, text.find("dataset_hash"));
  if (at != std::string::npos) text.replace(at, stated.size(), manifest.dataset_hash);
}

// Each on a line of its own. A # within quotes gives a comment too many, which does no harm.
std::string comments_in(std::span<const std::string> lines, size_t column,
                        std::string_view newline) {
  std::string comments;
  for (const std::string& line : lines) {
    const size_t at = trim(line).starts_with('#') ? line.find('#') : line.find(" #");
    if (at == std::string::npos) continue;
    comments += fmt::format("{:{}}{}{}", "", column, trim(line.substr(at)), newline);
  }
  return comments;
}

// The line after the value of the key that starts there, if that is written in block style.
size_t end_of_value(std::span<const std::string> lines, size_t first, size_t column) {
  size_t end = first + 1;
  for (size_t i = end; i < lines.size(); ++i) {
    const std::string_view words = trim(lines[i]);
    if (words.empty() || words.starts_with('#')) continue;
    const size_t indent = lines[i].find_first_not_of(' ');
    if (indent < column || (indent == column && words != "-" && !words.starts_with("- "))) break;
    end = i + 1;
  }
  return end;
}

// The lines with the value of the key at `key` replaced, if that is written in block style.
std::string with_data_files(std::span<const std::string> lines, const YAML::Mark& key,
                            const Manifest& manifest, std::string_view newline) {
  const auto first = static_cast<size_t>(key.line);
  const auto column = static_cast<size_t>(key.column);
  if (first >= lines.size()) return "";
  const size_t end = end_of_value(lines, first, column);
  return fmt::format("{}{}{}{}{}", fmt::join(lines.first(first), ""),
                     comments_in(lines.subspan(first, end - first), column, newline),
                     lines[first].substr(0, column), data_files(manifest, column, newline),
                     fmt::join(lines.subspan(end), ""));
}

bool means(const std::string& yaml, const std::string& wanted) {
  try {
    return yaml_text(YAML::Load(yaml)) == wanted;
  } catch (const YAML::Exception&) {
    return false;
  }
}

// `text` if it means the same as `wanted`, and otherwise that, below the comments of the lines.
std::string in_owners_layout(std::string text, const std::string& wanted,
                             std::span<const std::string> lines, std::string_view newline) {
  if (means(text, wanted)) return text;
  text = comments_in(lines, 0, newline);
  for (const std::string& line : lines_of(wanted)) {
    text += line.substr(0, line.size() - 1) + std::string(newline);
  }
  return text;
}

// The edit is made in the parsed document, which settles what it means, and again in the text,
// which has the owner's layout. The text is used if the two agree. Flow style and aliases may keep
// them from it.
std::string edited(std::span<const std::string> lines, const YAML::Node& document,
                   YAML::Node config, const Manifest& manifest, std::string_view newline) {
  const std::string stated = stated_hash(config);
  std::string description = config["description"].Scalar();
  replace_hash(description, stated, manifest);
  config["description"] = description;

  std::vector<YAML::Mark> keys;
  for (const auto& entry : config) {
    if (entry.first.Scalar() == kDataFiles) keys.push_back(entry.first.Mark());
  }
  for (size_t i = 1; i < keys.size(); ++i) config.remove(kDataFiles);
  config[kDataFiles] = YAML::Load(data_files(manifest, 0))[kDataFiles];
  const std::string wanted = yaml_text(document);

  std::string text = keys.empty() ? "" : with_data_files(lines, keys[0], manifest, newline);
  replace_hash(text, stated, manifest);
  return in_owners_layout(text, wanted, lines, newline);
}

// List items whose keys are in this column.
std::string added_configs(const Manifest& manifest, size_t column, std::string_view newline) {
  const std::string indent(column - 2, ' ');
  std::string yaml;
  for (size_t i = 0; i < manifest.added.size(); ++i) {
    const int64_t number = manifest.added[i].number;
    yaml += fmt::format("{0}- config_name: added_columns{1}{2}{0}  description: {3} {4}{2}{0}  {5}",
                        indent, number > 1 ? fmt::format("_{}", number) : "", newline, kAddedLead,
                        manifest.dataset_hash, data_files(manifest, column, newline, i));
  }
  return yaml;
}

bool is_added_config(const YAML::Node& config) {
  return member_of(config, "description").Scalar().starts_with(kAddedLead);
}

// The front matter with a config for each group of added columns, in place of any earlier ones.
std::string with_added_configs(const std::string& yaml, const Manifest& manifest,
                               std::string_view newline) {
  YAML::Node document = YAML::Load(yaml);
  const std::vector<YAML::Node> configs = items_of(member_of(document, "configs"));
  if (manifest.added.empty() && std::ranges::none_of(configs, is_added_config)) return yaml;
  const std::vector<std::string> lines = lines_of(yaml);
  std::vector<std::string> kept = lines;
  YAML::Node wanted;
  for (const YAML::Node& config : configs) {
    if (!is_added_config(config)) wanted.push_back(config);
    const auto first = static_cast<size_t>(config.Mark().line);
    const auto column = static_cast<size_t>(config.Mark().column);
    if (first >= lines.size() || column < 2) continue;
    // No line of an item is indented by just one less than its keys.
    const size_t end = end_of_value(lines, first, column - 1);
    if (is_added_config(config)) std::fill(&kept[first], kept.data() + end, "");
    if (&config == &configs.back()) kept[end - 1] += added_configs(manifest, column, newline);
  }
  for (const YAML::Node& config : YAML::Load(added_configs(manifest, 2, "\n")))
    wanted.push_back(config);
  document["configs"] = wanted;
  return in_owners_layout(fmt::format("{}", fmt::join(kept, "")), yaml_text(document), lines,
                          newline);
}

void warn_of_replaced_files(const YAML::Node& config, const Manifest& manifest,
                            Warnings& warnings) {
  std::vector<std::string> lost;
  const std::string folder = member_of(config, "data_dir").Scalar();
  std::vector<YAML::Node> entries = items_of(member_of(config, kDataFiles));
  if (entries.empty() && !folder.empty()) entries.emplace_back("*");
  for (const YAML::Node& entry : entries) {
    for (const YAML::Node& path : items_of(entry.IsMap() ? member_of(entry, "path") : entry)) {
      std::string pattern = io::join(folder, path.Scalar());
      if (pattern.starts_with("./")) pattern.erase(0, 2);
      const auto matches = [&](const std::string& file) {
        return fnmatch(pattern.c_str(), file.c_str(), 0) == 0;
      };
      if ((std::ranges::any_of(manifest.cleanup.superseded, matches) ||
           std::ranges::any_of(std::views::keys(manifest.cleanup.retired), matches)) &&
          std::ranges::none_of(manifest.shards, matches, &ShardEntry::path)) {
        lost.push_back(pattern);
      }
    }
  }
  if (lost.empty()) return;
  warnings.add(fmt::format(
      "README.md: the config '{}' names {}, which this pack has replaced. Give it files that "
      "manifest.json lists.",
      printable(member_of(config, "config_name").Scalar()), quoted_list(lost)));
}

// `load_dataset` refuses a dataset whose splits are not as long as its card says.
void warn_of_old_counts(const YAML::Node& info, const Manifest& manifest, Warnings& warnings) {
  std::map<std::string, int64_t> stated;
  for (const YAML::Node& split : items_of(member_of(info, "splits"))) {
    stated[member_of(split, "name").Scalar()] = member_of(split, "num_examples").as<int64_t>(0);
  }
  std::map<std::string, int64_t> rows;
  for (const ShardEntry& shard : manifest.shards) rows[shard.split] += shard.rows;
  if (stated.empty() || stated == rows) return;
  warnings.add(
      "README.md: the splits under dataset_info are no longer those of the dataset, so "
      "load_dataset will refuse it. Update or remove them.");
}

}  // namespace

// `load_dataset` keys its cache on the config, so the hash in it keeps stale rows from being
// served.
std::string new_card(const Manifest& manifest) {
  return fmt::format("---\nconfigs:\n- config_name: default\n  description: {} {}\n  {}{}---\n{}",
                     kHashLead, manifest.dataset_hash, data_files(manifest, 2),
                     added_configs(manifest, 2, "\n"), kBody);
}

std::optional<std::string> refreshed_card(std::string_view card, const Manifest& manifest,
                                          Warnings& warnings) {
  // Behind a byte order mark, huggingface_hub finds no front matter.
  if (card.starts_with(kCardOrderMark)) card.remove_prefix(kCardOrderMark.size());
  const std::optional<std::string_view> front = front_matter_of(card);
  if (!front) return std::nullopt;
  const std::string before(card.data(), front->data());
  try {
    const YAML::Node document = YAML::Load(std::string(*front));
    const std::vector<YAML::Node> configs = items_of(member_of(document, "configs"));
    // A config that was made by copying ours has the hash too.
    const auto rank = [](const YAML::Node& config) {
      if (stated_hash(config).empty()) return 0;
      return member_of(config, "config_name").Scalar() == "default" ? 2 : 1;
    };
    const auto ours = std::ranges::max_element(configs, {}, rank);
    if (ours == configs.end() || rank(*ours) == 0) return std::nullopt;
    const std::string_view newline = before.ends_with("\r\n") ? "\r\n" : "\n";
    const std::string yaml = with_added_configs(
        edited(lines_of(*front), document, *ours, manifest, newline), manifest, newline);
    for (const YAML::Node& config : configs) {
      if (!is_added_config(config)) warn_of_replaced_files(config, manifest, warnings);
    }
    for (const YAML::Node& info : items_of(member_of(document, "dataset_info"))) {
      const std::string name = member_of(info, "config_name").Scalar();
      if (name.empty() || name == member_of(*ours, "config_name").Scalar()) {
        warn_of_old_counts(info, manifest, warnings);
      }
    }
    return before + yaml + std::string(card.substr(before.size() + front->size()));
  } catch (const YAML::Exception&) {
    return std::nullopt;
  } catch (const DataError&) {
    return std::nullopt;
  }
}

}  // namespace shardsmith
