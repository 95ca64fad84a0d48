#include "dataset/discovery/discovery.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "dataset/dataset_folder.h"
#include "dataset/discovery/file_names.h"
#include "dataset/discovery/other_formats.h"

namespace shardsmith {
namespace {

// Links are not followed: in the Hub's cache, only the link has a name that means something.
std::string spelled_in_full(const std::string& path) {
  if (io::capabilities(path).is_remote) return io::canonical(path);
  const std::filesystem::path full = std::filesystem::absolute(path).lexically_normal();
  return (full.has_filename() ? full : full.parent_path()).string();
}

bool is_folder(const std::string& path) { return io::status(path).kind == io::Kind::kFolder; }

// A server that gives no listing shows no folder, but one of our datasets needs none.
io::Kind kind_of_input(const std::string& path) {
  const bool may_be_unseen =
      !io::capabilities(path).lists && !is_table_extension(format_extension(path));
  if (may_be_unseen && DatasetFolder(path).holds_dataset()) return io::Kind::kFolder;
  try {
    return io::status(path).kind;
  } catch (const io::Denied&) {
    if (!DatasetFolder(path).holds_dataset()) throw;
    return io::Kind::kFolder;
  }
}

class Finder {
 public:
  Finder(const DiscoveryOptions& options, Warnings& warnings)
      : options_(options), warnings_(warnings) {}

  Discovery find(std::span<const std::string> paths) {
    for (size_t source = 0; source < paths.size(); ++source, ++order_) {
      const size_t first = found_.files.size();
      add_matches(io::pinned(paths[source]));
      for (FoundFile& file : std::span(found_.files).subspan(first)) file.source = source;
    }
    if (options_.config && found_.config.empty()) {
      fail<UsageError>("there is no config '{}': only a folder with a dataset card has configs",
                       printable(*options_.config));
    }
    if (has_glob_ || matches_.size() > 1) place_matches();
    arrow::FieldVector inner = std::exchange(found_.partition_fields, {});
    for (const FoundFile& file : found_.files) {
      add_partition_fields(file.place.partition, found_.partition_fields);
    }
    for (const FieldPtr& field : inner) {
      const bool is_text = field->type()->id() == arrow::Type::STRING;
      add_partition_fields({{field->name(), is_text ? "" : "0"}}, found_.partition_fields);
    }
    return std::move(found_);
  }

 private:
  // A file or folder that a path names.
  struct Match {
    std::string full_path;
    bool is_folder;
    bool shows_splits;
  };

  void add_matches(const std::string& path) {
    io::check_location(path);
    if (const io::Kind kind = kind_of_input(path); kind != io::Kind::kMissing) {
      add_match(path, kind == io::Kind::kFolder, false);
      return;
    }
    if (path.find_first_of("*?[") == std::string::npos) {
      fail<NotFoundError>("{} does not exist", printable(path, 1000));
    }
    has_glob_ = true;
    const size_t before = found_.files.size();
    for (const std::string& match : data_among(io::glob(path), path)) {
      add_match(match, is_folder(match), true);
    }
    if (found_.files.size() == before) {
      fail<NotFoundError>("nothing matches {}", printable(path, 1000));
    }
  }

  // A glob also catches READMEs, bookkeeping and earlier output, which are rows only if it catches
  // nothing else.
  std::vector<std::string> data_among(std::vector<std::string> matches, const std::string& glob) {
    const std::string base = io::parent_of(glob.substr(0, glob.find_first_of("*?[")) + "x");
    const auto keep_if_any = [&](const auto& test) {
      if (std::ranges::any_of(matches, test)) std::erase_if(matches, std::not_fn(test));
    };
    std::erase_if(matches, [&](const std::string& match) {
      return io::is_litter(io::name_of(match)) && !glob.ends_with(io::name_of(match)) &&
             is_folder(match);
    });
    if (!options_.left_out.empty()) {
      std::erase_if(matches, [&](const std::string& match) {
        return (io::canonical(match) + "/").starts_with(options_.left_out + "/");
      });
    }
    if (options_.is_preferred && std::ranges::any_of(matches, options_.is_preferred)) {
      keep_if_any([&](auto& match) { return options_.is_preferred(match) || is_folder(match); });
    }
    keep_if_any([](auto& match) { return !is_bookkeeping(match); });
    if (glob.ends_with('*')) keep_if_any([](auto& match) { return !is_description(match); });

    std::map<std::string, bool> is_dataset;
    const auto lies_in_dataset = [&](const std::string& match) {
      // A table's name spares a request.
      const bool is_file = is_table_extension(format_extension(match)) || !is_folder(match);
      for (std::string at = is_file ? io::parent_of(match) : match;
           at != base && at != io::parent_of(at); at = io::parent_of(at)) {
        const auto [known, is_new] = is_dataset.try_emplace(at);
        if (is_new) known->second = DatasetFolder(at).holds_dataset();
        if (known->second) return true;
      }
      return false;
    };
    const size_t before = matches.size();
    keep_if_any(std::not_fn(lies_in_dataset));
    for (const auto& [folder, holds_one] : is_dataset) {
      if (holds_one && matches.size() < before) warn_of_dataset(folder);
    }
    return matches;
  }

  void warn_of_dataset(const std::string& folder) {
    warnings_.add(fmt::format(
        "{} is a packed dataset among other files, and is left out. Name it to read its rows too.",
        folder));
  }

  void add_match(const std::string& path, bool is_a_folder, bool is_from_glob) {
    const size_t first = found_.files.size();
    bool shows_splits = false;
    const bool is_store = is_a_folder && options_.is_store && options_.is_store(path);
    is_a_folder = is_a_folder && !is_store;
    if (is_a_folder) {
      shows_splits = add_folder(path);
    } else {
      found_.files.push_back({.path = path, .is_store = is_store, .order = order_});
      if (is_shard_extension(extension_of(path))) check_table(io::parent_of(path), is_from_glob);
    }
    for (FoundFile& file : std::span(found_.files).subspan(first)) file.group = matches_.size();
    matches_.push_back({spelled_in_full(path), is_a_folder, shows_splits});
  }

  // Files that are named one by one may have been chosen with the table's log.
  void check_table(const std::string& folder, bool refuses) {
    if (!io::capabilities(folder).lists || !checked_folders_.insert(folder).second) return;
    const std::string problem = enclosing_table_problem(folder);
    if (problem.empty()) return;
    if (refuses) throw DataError(problem);
    warnings_.add(problem);
  }

  // Returns whether the folder has splits of its own.
  bool add_folder(const std::string& path) {
    if (io::canonical(path) == options_.left_out) {
      fail<UsageError>("{} is both an input and the output", printable(path));
    }
    if (options_.has_own_layout && options_.has_own_layout(path)) {
      found_.files.push_back({.path = path, .is_stated = true, .order = order_});
      return true;
    }
    if (options_.config.value_or("default") == "default") {
      if (DatasetFolder(path).holds_dataset()) return add_dataset(path);
      if (is_saved_to_disk(path)) return add_saved_to_disk(path, "");
    }
    const auto folder =
        std::make_shared<DataFolder>(path, options_.left_out, options_.config, warnings_);
    if (folder->has(is_shard_extension)) check_table(path, true);
    std::optional<FolderChoice> choice = options_.choose(*folder);
    if (!choice && folder->config() != nullptr && !options_.config) {
      folder->drop_config();
      choice = options_.choose(*folder);
      if (choice) {
        warnings_.add(fmt::format("the card in {} lists none of the files that are read", path));
      }
    }
    const size_t before = found_.files.size();
    bool shows_splits = choice && add_files(folder, *choice);
    shows_splits |= add_nested(*folder, choice);
    if (found_.files.size() == before) {
      fail<NotFoundError>("{} holds no {}{}", printable(path, 1000), options_.wanted,
                          folder->remark_on_formats());
    }
    return shows_splits;
  }

  bool add_nested(const DataFolder& folder, const std::optional<FolderChoice>& choice) {
    bool shows_splits = false;
    for (const std::string& name : folder.saved_datasets()) {
      const std::string path = io::join(folder.path(), name);
      if (choice && choice->is_row) {
        warn_of_dataset(path);
      } else {
        const bool is_dict = io::exists(io::join(path, "dataset_dict.json"));
        shows_splits |= add_saved_to_disk(path, is_dict ? "" : SplitRule::of_folder(name));
      }
    }
    for (const std::string& name : folder.datasets()) {
      const std::string path = io::join(folder.path(), name);
      if (choice) {
        warn_of_dataset(path);
      } else {
        shows_splits |= add_dataset(path);
      }
    }
    for (const auto& [name, format] : folder.stores()) {
      if (!options_.reports_unread) break;
      if (choice && choice->is_row && choice->is_row(name) && folder.is_in_config(name)) continue;
      warnings_.add(fmt::format("{} is not packed: it is {}", io::join(folder.path(), name),
                                as_unread(format)));
    }
    return shows_splits;
  }

  bool add_dataset(const std::string& path) {
    const DatasetFolder folder(path);
    const Manifest manifest = folder.manifest();
    const bool is_unfinished = io::is_seen(folder.work_folder(manifest.revision));
    const auto locate = [&](const std::string& file) {
      const std::string now = is_unfinished ? folder.locate(manifest, file) : folder.file(file);
      return now == folder.file(file) ? io::join(path, file)
                                      : found_.staged[folder.file(file)] = now;
    };
    for (const ShardEntry& shard : manifest.shards) {
      add_stated(locate(shard.path), shard.split);
      for (const SideFile& side : shard.sides)
        found_.files.back().sides.push_back(locate(side.path));
    }
    for (size_t i = 0; is_unfinished && i < manifest.blobs.size(); ++i)
      locate(manifest.blobs[i].path);
    if (options_.config) found_.config = *options_.config;
    return true;
  }

  void add_stated(std::string path, const std::string& split) {
    found_.files.push_back({.path = std::move(path),
                            .place = {{split}},
                            .is_stated = !split.empty(),
                            .order = order_});
  }

  // Its folder may also hold cache files, which are not the dataset.
  bool add_saved_to_disk(const std::string& folder, const std::string& split) {
    const std::string splits = io::join(folder, "dataset_dict.json");
    const bool has_splits = split.empty() && io::exists(splits);
    const std::string listing = has_splits ? splits : io::join(folder, "state.json");
    try {
      const Json json = parse_json(io::read_file(listing));
      for (const Json& entry : json.at(has_splits ? "splits" : "_data_files")) {
        const std::string name = has_splits ? entry : entry.at("filename");
        if (name.empty() || name.find('/') != std::string::npos || name.starts_with('.')) {
          fail<DataError>("{} names '{}', which does not lie in its folder", listing,
                          printable(name));
        }
        if (has_splits) {
          add_saved_to_disk(io::join(folder, name), name);
        } else {
          add_stated(io::join(folder, name), split);
        }
      }
    } catch (const Json::exception& error) {
      fail<DataError>("{} is damaged: {}", listing, error.what());
    }
    return has_splits || !split.empty();
  }

  bool add_files(const std::shared_ptr<DataFolder>& folder, const FolderChoice& choice) {
    // A list at the top is in no split, since it speaks for them all.
    folder->learn([&](std::string_view file) {
      const bool is_input = choice.is_input && choice.is_input(file);
      return choice.is_row ? choice.is_row(file) || (is_input && io::name_of(file) != file)
                           : is_input;
    });
    const CardConfig* const config = folder->config();
    const bool is_listed = config != nullptr && config->size() > 0;
    note(folder->rule());
    const arrow::FieldVector& fields = folder->partition_fields();
    found_.partition_fields.insert(found_.partition_fields.end(), fields.begin(), fields.end());
    if (found_.configs.empty()) found_.configs = folder->config_names();
    if (config != nullptr) found_.config = config->name;

    const FoundFile whole{.path = folder->path(),
                          .place = Placement(),
                          .is_stated = is_listed,
                          .order = order_,
                          .folder = folder,
                          .is_row = choice.is_row};
    if (!choice.is_input) found_.files.push_back(whole);
    UnreadFiles unread;
    const auto add_file = [&](std::string_view relative) {
      const bool is_input = choice.is_input(relative);
      const bool is_in_config = folder->is_in_config(relative);
      if (!is_input || !is_in_config) unread.add(relative);
      if (!is_input) return;
      FoundFile file = whole;
      file.path = io::join(folder->path(), file.relative = relative);
      file.place = folder->place_of(relative);
      file.is_in_config = is_in_config;
      if (is_listed && is_in_config) return add_listed(std::move(file), *config);
      found_.files.push_back(std::move(file));
    };
    if (choice.is_input) folder->for_each(add_file);
    if (options_.reports_unread && !choice.is_row && !options_.rows_name_files) {
      unread.report(folder->path(), warnings_);
    }
    order_ += is_listed ? config->size() : 0;
    return is_listed || !folder->rule().splits().empty();
  }

  void add_listed(FoundFile file, const CardConfig& config) {
    const std::vector<CardConfig::Entry> entries = config.entries_of(file.relative);
    for (const auto& [position, split] : entries) {
      file.order = order_ + position;
      file.place.split = split;
      found_.files.push_back(file);
    }
    if (entries.size() > 1 && !std::exchange(has_shared_file_, true)) {
      warnings_.add(fmt::format("the card puts {} in both '{}' and '{}', so those share rows",
                                file.path, entries[0].split, entries[1].split));
    }
  }

  void note(const SplitRule& rule) {
    found_.named_splits.insert(rule.splits().begin(), rule.splits().end());
    found_.is_doubtful |= !rule.splits().empty() && rule.is_doubtful();
    found_.has_held_out_among_others |= rule.plainly_shows_held_out() && !rule.covers_all();
  }

  // Several matches are taken as the files of the folder that they share.
  void place_matches() {
    std::string base = io::parent_of(matches_[0].full_path);
    const auto is_above = [&](const Match& match) {
      return match.full_path.starts_with(io::join(base, "x").substr(0, base.size() + 1)) ||
             base == io::parent_of(base);
    };
    while (!std::ranges::all_of(matches_, is_above)) base = io::parent_of(base);
    while (is_partition_folder(io::name_of(base))) base = io::parent_of(base);

    // The last part stands for a folder's files.
    const auto name_of = [&](const Match& match, bool in_full) {
      const bool is_within = in_full && match.full_path.starts_with(base);
      return (is_within ? match.full_path.substr(base.size() + (base == "/" ? 0 : 1))
                        : io::name_of(match.full_path)) +
             (match.is_folder ? "/_" : "");
    };
    const auto rule_for = [&](bool in_full) {
      return SplitRule([&](const SplitRule::Visit& visit) {
        for (const Match& match : matches_) {
          if (!match.shows_splits) visit(name_of(match, in_full));
        }
      });
    };
    // One keyword far above the matches, as in /home/dev, is no split.
    SplitRule rule = rule_for(true);
    const bool in_full = rule.splits().size() > 1 || rule.covers_all();
    if (!in_full) rule = rule_for(false);
    note(rule);

    for (FoundFile& file : found_.files) {
      const Match& match = matches_[file.group];
      if (!match.shows_splits) {
        static_cast<SplitName&>(file.place) = rule.of(name_of(match, in_full));
        if (rule.splits().empty() && !found_.named_splits.empty()) file.place.split = "train";
      }
      Partition outer = partition_of(name_of(match, true));
      for (PartitionValue& value : file.place.partition) {
        if (find_value(outer, value.key) == nullptr) outer.push_back(std::move(value));
      }
      file.place.partition = std::move(outer);
    }
  }

  const DiscoveryOptions& options_;
  Warnings& warnings_;
  Discovery found_;
  std::vector<Match> matches_;
  std::set<std::string> checked_folders_;
  size_t order_ = 0;
  bool has_glob_ = false;
  bool has_shared_file_ = false;
};

}  // namespace

void Discovery::require_config(const std::string& name) const {
  if (configs.empty() || !config.empty()) return;
  fail<UsageError>("{} has several configs: {}. Name one with config= or --config.", name,
                   quoted_list(configs));
}

Discovery discover(std::span<const std::string> paths, const DiscoveryOptions& options,
                   Warnings& warnings) {
  return Finder(options, warnings).find(paths);
}

bool is_shard_path(std::string_view relative) {
  return is_shard_extension(extension_of(relative)) && !relative.starts_with('_') &&
         relative.find("/_") == std::string_view::npos;
}

}  // namespace shardsmith
