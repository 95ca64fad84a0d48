#include "dataset/discovery/data_folder.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "dataset/dataset_folder.h"
#include "dataset/discovery/file_names.h"
#include "dataset/discovery/other_formats.h"
#include "io/reader.h"

namespace shardsmith {
namespace {

// Past this, the folder is walked again instead.
constexpr size_t kMostFilesHeld = 1 << 18;

bool lists_any(std::span<const io::Entry> entries, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view name) {
    return std::ranges::binary_search(entries, name, {}, &io::Entry::name);
  });
}

}  // namespace

DataFolder::DataFolder(std::string path, std::string left_out,
                       const std::optional<std::string>& config, Warnings& warnings)
    : path_(std::move(path)), left_out_(std::move(left_out)), files_(std::in_place) {
  const auto enters = [&](const std::string& folder, std::span<const io::Entry> entries) {
    const std::string place = io::join(path_, folder);
    refuse_logged_table(place, entries);
    const std::string_view store = store_format(entries);
    if (folder.empty()) {
      if (!store.empty()) {
        fail<DataError>("{} is {}", printable(place, 1000), as_unread(store));
      }
      if (lists_any(entries, {kCardFile})) read_card(config, warnings);
    } else if (!store.empty()) {
      stores_[folder] = store;
    } else if (lists_any(entries, {".shardsmith", kManifestFile}) &&
               DatasetFolder(place).holds_dataset()) {
      datasets_.push_back(folder);
    } else if (lists_any(entries, {"dataset_dict.json", "state.json"}) && is_saved_to_disk(place)) {
      saved_datasets_.push_back(folder);
    } else {
      return true;
    }
    return folder.empty();
  };
  for (io::FolderWalk files(path_, left_out_, enters); auto file = files.next();) {
    if (files_ && files_->size() == kMostFilesHeld) files_.reset();
    if (files_ && !is_passed_over(file->name)) files_->push_back(std::move(file->name));
  }
  if (config && !config_) {
    const std::vector<std::string> names = config_names();
    fail<UsageError>("{} has no config '{}'.{} {}", printable(path_, 1000), printable(*config),
                     did_you_mean(*config, names),
                     names.empty() ? "No card lists any." : "It has " + quoted_list(names) + ".");
  }
  count_files();
}

void DataFolder::read_card(const std::optional<std::string>& config, Warnings& warnings) {
  const std::string path = io::join(path_, kCardFile);
  try {
    if (io::status(path).kind != io::Kind::kFile) return;
    std::string text = io::transcoded(io::read_file(path), path, "");
    if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
    card_ = parse_hub_card(text);
  } catch (const DataError& error) {
    if (config) fail<DataError>("{}: {}", printable(path, 1000), error.what());
    warnings.add(fmt::format("{} is not used to find splits, since {}", path, error.what()));
  }
  if (!card_) return;
  const CardConfig* chosen = card_->default_config();
  if (config) {
    const auto named = std::ranges::find(card_->configs, *config, &CardConfig::name);
    chosen = named == card_->configs.end() ? nullptr : &*named;
  }
  if (chosen == nullptr) return;
  config_ = *chosen;
  if (!chosen->unapplied.empty()) {
    warnings.add(fmt::format("{} sets {} for its config '{}', which only `datasets` applies", path,
                             quoted_list(chosen->unapplied), chosen->name));
  }
}

void DataFolder::count_files() {
  extensions_.clear();
  file_lists_.clear();
  for_each([&](std::string_view file) {
    if (is_description(file) || !is_in_config(file)) return;
    ++extensions_[format_extension(file)];
    if (is_file_list(file)) file_lists_.emplace_back(file);
  });
}

io::FolderWalk DataFolder::walk() const {
  return {path_, left_out_, [this](const std::string& folder, std::span<const io::Entry>) {
            return !stores_.contains(folder) && std::ranges::count(datasets_, folder) == 0 &&
                   std::ranges::count(saved_datasets_, folder) == 0;
          }};
}

bool DataFolder::is_passed_over(std::string_view file) const {
  return is_bookkeeping(file) || (card_ && file == kCardFile);
}

void DataFolder::for_each(const SplitRule::Visit& visit) const {
  if (files_) {
    std::ranges::for_each(*files_, visit);
    return;
  }
  for (io::FolderWalk files = walk(); const auto file = files.next();) {
    if (!is_passed_over(file->name)) visit(file->name);
  }
}

bool DataFolder::has(const FileTest& extension_test) const {
  return std::ranges::any_of(extensions_, [&](auto& entry) { return extension_test(entry.first); });
}

std::string DataFolder::remark_on_formats() const {
  std::string_view format = stores_.empty() ? "" : stores_.begin()->second;
  for (auto entry = extensions_.begin(); format.empty() && entry != extensions_.end(); ++entry) {
    format = other_format_by_extension(entry->first);
  }
  return format.empty() ? "" : fmt::format(". It has {}.", as_unread(format));
}

std::vector<std::string> DataFolder::config_names() const {
  std::vector<std::string> names;
  for (size_t i = 0; card_ && i < card_->configs.size(); ++i) {
    names.push_back(card_->configs[i].name);
  }
  return names;
}

bool DataFolder::is_in_config(std::string_view file) const {
  if (!config_) return true;
  return config_->size() > 0 ? !config_->entries_of(file).empty()
                             : file.starts_with(config_->data_dir);
}

void DataFolder::drop_config() {
  if (card_) card_->configs.clear();
  config_.reset();
  count_files();
}

std::string DataFolder::features() const {
  if (!card_) return "";
  const auto found = card_->features.find(config_ ? config_->name : "default");
  return found == card_->features.end() ? "" : found->second;
}

void DataFolder::learn(const FileTest& is_data) {
  const bool is_listed = config_ && config_->size() > 0;
  rule_ = SplitRule([&](const SplitRule::Visit& visit) {
    const auto add = [&](std::string_view file) {
      if (!is_data(file) || is_description(file)) return;
      add_partition_fields(partition_of(file), partition_fields_);
      if (!is_listed && is_in_config(file)) {
        visit(file.substr(config_ ? config_->data_dir.size() : 0));
      }
    };
    for_each(add);
    for (const auto& [store, format] : stores_) add(store);
  });
}

Placement DataFolder::place_of(std::string_view file) const {
  Placement place{.partition = partition_of(file)};
  if (config_ && config_->size() > 0) {
    const std::vector<CardConfig::Entry> entries = config_->entries_of(file);
    if (!entries.empty()) place.split = entries[0].split;
  } else if (is_in_config(file)) {
    static_cast<SplitName&>(place) = rule_.of(file.substr(config_ ? config_->data_dir.size() : 0));
  }
  return place;
}

bool is_saved_to_disk(const std::string& folder) {
  const auto has = [&](std::string_view name) { return io::exists(io::join(folder, name)); };
  return has("dataset_dict.json") || (has("state.json") && has("dataset_info.json"));
}

void UnreadFiles::add(std::string_view file) {
  if (is_description(file)) return;
  if (example_.empty()) example_ = file;
  ++extensions_[format_extension(file)];
}

void UnreadFiles::report(const std::string& folder, Warnings& warnings) const {
  if (extensions_.empty()) return;
  std::vector<std::pair<std::string, int64_t>> counts(extensions_.begin(), extensions_.end());
  std::ranges::stable_sort(counts, std::greater(), &std::pair<std::string, int64_t>::second);
  constexpr size_t kMostNamed = 12;
  int64_t total = 0;
  std::string kinds;
  for (size_t i = 0; i < counts.size(); ++i) {
    const auto& [extension, count] = counts[i];
    total += count;
    if (i == kMostNamed) kinds += ", and others";
    if (i >= kMostNamed) continue;
    kinds += fmt::format("{}{} {}", i > 0 ? ", " : "", format_count(count),
                         extension.empty() ? "without an extension" : "." + printable(extension));
  }
  warnings.add(fmt::format("{} in {} {} not packed, since no row comes from {}: {}, such as {}",
                           format_count(total, "file"), folder, total == 1 ? "is" : "are",
                           total == 1 ? "it" : "them", kinds, printable(example_, 1000)));
}

}  // namespace shardsmith
