#include "dataset/card.h"

namespace shardsmith {
namespace {

constexpr std::string_view kHashLead = "shardsmith dataset_hash";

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

// `load_dataset` keys its cache on the config, so the hash in it keeps stale rows from being
// served.
std::string configs(const Manifest& manifest) {
  std::string yaml =
      fmt::format("configs:\n- config_name: default\n  description: {} {}\n  data_files:\n",
                  kHashLead, manifest.dataset_hash);
  for (const std::string& split : split_names(manifest.shards)) {
    yaml += fmt::format("  - split: \"{}\"\n    path:\n", split);
    for (const ShardEntry& shard : manifest.shards) {
      if (shard.split == split) yaml += fmt::format("    - \"{}\"\n", shard.path);
    }
  }
  return yaml;
}

}  // namespace

std::string new_card(const Manifest& manifest) {
  return fmt::format("---\n{}---\n{}", configs(manifest), kBody);
}

std::optional<std::string> refreshed_card(std::string_view card, const Manifest& manifest) {
  const size_t hash = card.find(kHashLead);
  const size_t before = card.rfind("\nconfigs:", hash);
  if (hash == std::string_view::npos || before == std::string_view::npos) return std::nullopt;
  // The block ends before the next line that is neither indented nor an item of its list.
  size_t end = card.find('\n', hash);
  while (end != std::string_view::npos &&
         (card.substr(end + 1).starts_with(' ') || card.substr(end + 1).starts_with("- "))) {
    end = card.find('\n', end + 1);
  }
  if (end == std::string_view::npos) return std::nullopt;
  return fmt::format("{}{}{}", card.substr(0, before + 1), configs(manifest), card.substr(end + 1));
}

}  // namespace shardsmith
