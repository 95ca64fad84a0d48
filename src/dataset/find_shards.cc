#include "dataset/catalog.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "dataset/dataset_folder.h"

namespace shardsmith {
namespace {

// Spark's _SUCCESS and _metadata, and the like, are not data.
bool is_passed_over(std::string_view name) { return io::is_litter(name) || name.starts_with('_'); }

bool has_shard_extension(std::string_view name) {
  return is_one_of(extension_of(name),
                   {"parquet", "parq", "pq", "arrow", "arrows", "feather", "ipc", "stream"});
}

// The split that a path within a folder shows, as in train/0.parquet or data/test-00000.parquet.
std::string split_in(std::string_view relative) {
  for (; !relative.empty();
       relative.remove_prefix(std::min(relative.find('/'), relative.size() - 1) + 1)) {
    const std::string word = ascii_lower(relative.substr(0, relative.find_first_of("-_./")));
    if (is_one_of(word, {"train", "validation", "valid", "val", "dev", "test"})) return word;
  }
  return "";
}

class Finder {
 public:
  std::vector<ShardEntry> shards;

  void add(const std::string& path) {
    const size_t before = shards.size();
    io::check_location(path);
    if (io::exists(path)) {
      add_existing(path);
    } else {
      const std::vector<std::string> matches = io::glob(path);
      if (matches.empty()) fail<NotFoundError>("{} does not exist", printable(path, 1000));
      const bool some_named = std::ranges::any_of(matches, has_shard_extension);
      for (const std::string& match : matches) {
        if (!some_named || has_shard_extension(match) ||
            io::status(match).kind == io::Kind::kFolder) {
          add_existing(match);
        }
      }
    }
    if (shards.size() == before) {
      fail<NotFoundError>("{} holds no dataset, and no Arrow or Parquet file",
                          printable(path, 1000));
    }
  }

 private:
  void add_existing(const std::string& path) {
    if (io::status(path).kind != io::Kind::kFolder) {
      shards.push_back({path});
    } else if (const DatasetFolder folder(path); folder.holds_dataset()) {
      const Manifest manifest = folder.manifest();
      for (const ShardEntry& shard : manifest.shards) {
        const std::string now = folder.locate(manifest, shard.path);
        shards.push_back(
            {now == folder.file(shard.path) ? io::join(path, shard.path) : now, shard.split});
      }
    } else if (is_saved_to_disk(path)) {
      add_saved_to_disk(path, "");
    } else {
      add_folder(path);
    }
  }

  // Hugging Face's save_to_disk. Its folder may also hold cache files, which are not the dataset.
  void add_saved_to_disk(const std::string& folder, const std::string& split) {
    const std::string splits = io::join(folder, "dataset_dict.json");
    const std::string state = io::join(folder, "state.json");
    const bool has_splits = split.empty() && io::exists(splits);
    const std::string& listing = has_splits ? splits : state;
    try {
      const Json json = parse_json(io::read_file(listing));
      for (const Json& entry : json.at(has_splits ? "splits" : "_data_files")) {
        const std::string name = has_splits ? entry : entry.at("filename");
        if (name.empty() || name.find('/') != std::string::npos || name.starts_with('.')) {
          fail<DataError>("{} names '{}', which does not lie in its folder", listing,
                          printable(name));
        }
        if (has_splits) add_saved_to_disk(io::join(folder, name), name);
        if (!has_splits) shards.push_back({io::join(folder, name), split});
      }
    } catch (const Json::exception& error) {
      fail<DataError>("{} is damaged: {}", listing, error.what());
    }
  }

  void add_folder(const std::string& root) {
    const size_t first = shards.size();
    std::set<std::string> visited;
    walk(root, "", visited);
    const std::span<ShardEntry> found = std::span(shards).subspan(first);
    if (std::ranges::none_of(found, &std::string::empty, &ShardEntry::split)) return;
    for (ShardEntry& shard : found) shard.split.clear();
  }

  void walk(const std::string& root, const std::string& folder, std::set<std::string>& visited) {
    if (!visited.insert(io::canonical(io::join(root, folder))).second) return;
    for (const io::Entry& entry : io::list(io::join(root, folder))) {
      const std::string relative = io::join(folder, entry.name);
      if (entry.name == "_delta_log") {
        fail<DataError>("{} is a Delta table, whose files include deleted rows", printable(root));
      }
      if (is_passed_over(entry.name)) continue;
      if (entry.kind == io::Kind::kFolder) {
        walk(root, relative, visited);
      } else if (has_shard_extension(entry.name)) {
        shards.push_back({io::join(root, relative), split_in(relative)});
      }
    }
  }
};

}  // namespace

bool is_saved_to_disk(const std::string& folder) {
  const auto has = [&](std::string_view name) { return io::exists(io::join(folder, name)); };
  return has("dataset_dict.json") || (has("state.json") && has("dataset_info.json"));
}

std::vector<ShardEntry> find_shard_files(std::span<const std::string> paths) {
  if (paths.empty()) throw UsageError("there is no path to open");
  Finder finder;
  for (const std::string& path : paths) finder.add(path);
  // Files without a split are training data, as in `datasets`.
  for (ShardEntry& shard : finder.shards) {
    if (shard.split.empty()) shard.split = "train";
  }
  return std::move(finder.shards);
}

}  // namespace shardsmith
