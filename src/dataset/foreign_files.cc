#include "dataset/foreign_files.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "columns/blobs.h"
#include "dataset/dataset_folder.h"
#include "dataset/discovery/discovery.h"
#include "dataset/discovery/file_names.h"
#include "dataset/info.h"
#include "dataset/outside_columns.h"
#include "dataset/shard_store.h"

namespace shardsmith {
namespace {

using Files = std::vector<FoundFile>;

Discovery find_shards(std::span<const std::string> paths, const std::optional<std::string>& config,
                      Warnings& warnings) {
  if (paths.empty()) throw UsageError("there is no path to open");
  const DiscoveryOptions options{
      .choose =
          [](const DataFolder& folder) {
            return folder.has(is_shard_extension) ? std::optional(FolderChoice{is_shard_path})
                                                  : std::nullopt;
          },
      .wanted = "dataset, and no Arrow or Parquet file",
      .is_preferred = [](std::string_view path) { return is_shard_extension(extension_of(path)); },
      .config = config};
  Discovery found = discover(paths, options, warnings);
  const bool has_one_split = std::ranges::all_of(found.files, [&](const FoundFile& file) {
    return file.place.split == found.files[0].place.split;
  });
  for (FoundFile& file : found.files) {
    if (!file.sides.empty()) {
      warnings.add(fmt::format(
          "the added columns of {} are left out. Open that dataset by itself, or compact it.",
          io::parent_of(io::parent_of(file.path))));
    }
    if (!file.is_in_config || file.is_stated) continue;
    SplitName& name = file.place;
    // Without any sign of splits, files are training data, as in `datasets`. So are files that
    // were chosen by name, for a caller who asks.
    if (found.named_splits.empty() && name.split.empty()) name.split = "train";
    if (has_one_split && !file.folder) name.alias = "train";
  }
  return found;
}

// Whether a caller has to name a split: if each file of a folder starts with a usual split's name,
// or lies in a folder that does. Any other layout opens whole, with a warning.
bool demands_split(const Files& files) {
  const auto leading_word = [](std::string_view path) {
    for (; !path.empty(); path.remove_prefix(std::min(path.find('/'), path.size() - 1) + 1)) {
      std::string word = ascii_lower(path.substr(0, path.find_first_of("-_./")));
      if (is_one_of(word, {"train", "validation", "valid", "val", "dev", "test"})) return word;
    }
    return std::string();
  };
  std::map<size_t, std::set<std::string>> words;
  for (const FoundFile& file : files) {
    words[file.group].insert(!file.folder && file.is_stated ? file.place.split
                                                            : leading_word(file.relative));
  }
  std::set<std::string> splits;
  for (auto& [group, own] : words) {
    if (own.contains("")) own = {"train"};
    splits.merge(own);
  }
  return splits.size() > 1;
}

std::vector<ShardEntry> entries_of(const Files& files) {
  std::vector<ShardEntry> shards;
  shards.reserve(files.size());
  for (const FoundFile& file : files) shards.push_back({file.path, file.place.split});
  return shards;
}

std::vector<std::string> splits_of(const Files& files) {
  std::vector<std::string> splits = split_names(entries_of(files));
  std::erase(splits, "");
  return splits;
}

// Shards lie a folder below their dataset, and that folder may be a link. A blob is named by its
// content, so any that has it serves.
BlobFinder finder_beside(const Files& files, const std::map<std::string, std::string>& staged) {
  std::set<std::string> folders;
  for (const FoundFile& file : files) folders.insert(io::parent_of(file.path));
  for (const auto& [own, now] : staged) folders.insert(io::parent_of(own));
  std::set<std::string> roots;
  for (const std::string& folder : folders) {
    roots.insert({io::parent_of(io::canonical(folder)), io::canonical(io::parent_of(folder))});
  }
  return [roots, staged](const std::string& blob) {
    for (const std::string& root : roots) {
      std::string path = io::join(root, blob);
      // In this order, since a commit may move it at any moment.
      const auto waiting = staged.find(path);
      if (waiting != staged.end() && io::exists(waiting->second)) return waiting->second;
      if (io::exists(path)) return path;
    }
    return io::join(*roots.begin(), blob);
  };
}

// Lets the catalog find a staged shard after its commit has moved it.
void follow_moves(Catalog& catalog, const std::map<std::string, std::string>& staged) {
  std::map<std::string, std::string> own_paths;
  for (const auto& [own, now] : staged) own_paths[now] = own;
  catalog.map = [map = std::move(catalog.map), own_paths](const ShardEntry& shard) {
    try {
      return map(shard);
    } catch (const NotFoundError&) {
      if (!own_paths.contains(shard.path)) throw;
      return map({own_paths.at(shard.path)});
    }
  };
}

// `info`, if given, gets the files' format, their counts and the remarks on slow ones.
StorePtr survey(const Discovery& found, const Files& files, const std::string& name,
                DatasetInfo* info = nullptr) {
  std::vector<OutsideValues> outside(files.size());
  const auto complete = [&](size_t i, const SchemaPtr& schema, int64_t rows) {
    auto& [partition, index] = outside[i];
    partition = files[i].place.partition;
    std::erase_if(partition, [&](const PartitionValue& value) {
      return !schema->GetAllFieldIndices(value.key).empty();
    });
    index = frame_index(*schema);
    if (index && (index->rows != rows || find_value(partition, index->name) != nullptr)) {
      index.reset();
    }
    const bool has_card = files[i].folder && files[i].is_in_config;
    return has_card ? with_default_features(schema, files[i].folder->features()) : schema;
  };
  Catalog catalog =
      survey_files(entries_of(files), name, info != nullptr ? &info->slow : nullptr, complete);
  if (info != nullptr) {
    info->format = catalog.format;
    count_shards(catalog.shards, *info);
  }
  if (!found.staged.empty()) follow_moves(catalog, found.staged);
  StorePtr rows = shard_store(std::move(catalog));
  if (names_blobs(*rows->schema())) {
    rows = with_found_blobs(rows, finder_beside(files, found.staged));
  }
  return with_outside_columns(std::move(rows), std::move(outside), found.partition_fields);
}

Files in_config(const Discovery& found) {
  Files files = found.files;
  std::erase_if(files, std::not_fn(&FoundFile::is_in_config));
  std::ranges::stable_sort(files, {}, &FoundFile::order);
  return files;
}

bool is_stray(const FoundFile& file) { return file.place.split.empty(); }

void warn_of_strays(const Files& files, std::string_view fate, Warnings& warnings) {
  const int64_t count = std::ranges::count_if(files, is_stray);
  if (count == 0) return;
  warnings.add(fmt::format("{} in none of the splits {}, and {}: {}{}",
                           format_count(count, "file") + (count == 1 ? " is" : " are"),
                           quoted_list(splits_of(files)), fate, count == 1 ? "" : "such as ",
                           std::ranges::find_if(files, is_stray)->path));
}

Files of_split(Files files, const std::string& split, const std::string& name, Warnings& warnings) {
  const auto has_split = [&](const FoundFile& file) { return file.place.split == split; };
  const auto has_alias = [&](const FoundFile& file) { return file.place.alias == split; };
  if (!split.empty() && std::ranges::any_of(files, has_split)) {
    warn_of_strays(files, "left out", warnings);
    std::erase_if(files, std::not_fn(has_split));
    return files;
  }
  const auto first = std::ranges::find_if(files, has_alias);
  if (split.empty() || first == files.end()) fail_unknown_split(name, split, splits_of(files));
  if (first->place.split.empty()) {
    warn_of_strays(files, fmt::format("some are taken for '{}'", split), warnings);
  } else if (split == "train" && is_one_of(first->place.split, {"validation", "test"})) {
    warnings.add(fmt::format("{} is read as 'train', though its name says '{}'", first->path,
                             first->place.split));
  }
  std::erase_if(files, std::not_fn(has_alias));
  return files;
}

// Every file once, of whatever split or config.
StorePtr open_whole(const Discovery& found, const std::string& name, Warnings& warnings) {
  Files files = found.files;
  const auto is_same = [](const FoundFile& a, const FoundFile& b) {
    return a.group == b.group && a.path == b.path;
  };
  files.erase(std::ranges::unique(files, is_same).begin(), files.end());
  StorePtr whole = survey(found, files, name);
  const std::vector<std::string> splits = splits_of(in_config(found));
  if (!std::ranges::all_of(files, &FoundFile::is_in_config) ||
      (found.config.empty() && !found.configs.empty())) {
    warnings.add(fmt::format(
        "all files in {} are read together, whatever its card says. Pass config= or --config, as "
        "one of {}, to read what the card lists.",
        name, quoted_list(found.configs)));
  } else if (splits.size() > 1 || std::ranges::any_of(files, is_stray)) {
    warnings.add(fmt::format(
        "all files in {} are read together, though it has the split{} {}. Pass split= or --split "
        "to read one.",
        name, splits.size() > 1 ? "s" : "", quoted_list(splits)));
  }
  return whole;
}

StorePtr open_chosen(std::span<const std::string> paths, const OpenOptions& options,
                     Warnings& warnings) {
  const std::string name = describe_paths(paths);
  const Discovery found = find_shards(paths, options.config, warnings);
  if (!options.split && !options.config && !demands_split(found.files)) {
    try {
      return open_whole(found, name, warnings);
    } catch (const DataError&) {
      // The columns of different configs need not agree.
      if (found.configs.size() < 2) throw;
    }
  }
  found.require_config(name);
  const Files files = in_config(found);
  const std::vector<std::string> splits = splits_of(files);
  if (!options.split && splits.size() != 1) fail_several_splits(name, splits);
  return survey(found, of_split(files, options.split ? *options.split : splits[0], name, warnings),
                name);
}

}  // namespace

bool is_one_dataset(std::span<const std::string> paths, const std::optional<std::string>& config) {
  return paths.size() == 1 && config.value_or("default") == "default" &&
         DatasetFolder(paths[0]).holds_dataset();
}

StorePtr open_files(std::span<const std::string> paths, const OpenOptions& options) {
  Warnings warnings;
  StorePtr rows = open_chosen(paths, options, warnings);
  if (options.on_warning) std::ranges::for_each(warnings.messages(), options.on_warning);
  return rows;
}

DatasetInfo describe_files(std::span<const std::string> paths,
                           const std::optional<std::string>& config) {
  Warnings warnings;
  Discovery found = find_shards(paths, config, warnings);
  if (found.config.empty() && !found.configs.empty() && paths.size() == 1) {
    // Only some of a repository's configs may have been downloaded.
    for (const std::string& each : std::vector(found.configs)) {
      try {
        found = find_shards(paths, each, warnings);
        break;
      } catch (const NotFoundError&) {
        continue;
      }
    }
  }
  const Files files = in_config(found);
  warn_of_strays(files, "counted only in the total", warnings);
  DatasetInfo info{.path = describe_paths(paths),
                   .configs = found.configs,
                   .config = found.config,
                   .warnings = warnings.messages()};
  info.schema = survey(found, files, info.path, &info)->schema();
  info.splits.erase("");
  return info;
}

}  // namespace shardsmith
