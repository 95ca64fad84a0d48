#pragma once

// Reading the front matter of a Hugging Face dataset card: its configs, and their features.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardsmith {

constexpr size_t kLargestFrontMatter = 16 << 20;
constexpr std::string_view kCardOrderMark = "\xEF\xBB\xBF";

/// The lines between the two rules that a card starts with, as a part of the text.
std::optional<std::string_view> front_matter_of(std::string_view text);

class CardConfig {
 public:
  /// One of the card's globs, and the split that it belongs to.
  struct Entry {
    size_t position;
    std::string split;
  };

  std::string name;
  bool is_default = false;
  /// Empty, or with a slash at its end.
  std::string data_dir;
  /// Settings that only `datasets` applies, such as `filters`.
  std::vector<std::string> unapplied;

  /// Takes a glob within `data_dir`.
  void add(const std::string& split, const std::string& glob);
  /// How many globs there are. Without any, names show the splits.
  size_t size() const { return size_; }
  /// For each split that has this path within the card's folder, the first glob that matches.
  std::vector<Entry> entries_of(std::string_view path) const;

 private:
  std::multimap<std::string, Entry, std::less<>> paths_;
  std::vector<std::pair<std::vector<std::string>, Entry>> globs_;
  size_t size_ = 0;
};

struct HubCard {
  std::vector<CardConfig> configs;
  /// By config: the features that say more than a type, as Arrow metadata of `datasets`.
  std::map<std::string, std::string> features;

  /// The config that `datasets` takes when none is named, or null.
  const CardConfig* default_config() const;
};

/// Gives nothing for a text without front matter. Throws DataError.
std::optional<HubCard> parse_hub_card(std::string_view text);

}  // namespace shardsmith
