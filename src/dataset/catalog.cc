#include "dataset/catalog.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/cache.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "dataset/dataset_folder.h"
#include "formats/shard_file.h"
#include "shardsmith/dataset.h"

namespace shardsmith {
namespace {

// A dataset that is packed anew, or copied over, has other files under the same names, and maybe of
// the same sizes. Its manifest shows that, and is read again only when its time has changed.
class Continuity {
 public:
  /// To be made before the manifest is read.
  explicit Continuity(DatasetFolder folder)
      : folder_(std::move(folder)),
        witness_(io::capabilities(folder_.file("")).is_remote ? "" : folder_.file(kManifestFile)),
        time_(io::status(witness_).modified) {
    if (witness_.empty() || time_ != 0) return;
    witness_ = folder_.newest_manifest();
    time_ = io::status(witness_).modified;
  }

  void check(const ShardEntry& shard) const {
    const int64_t time = witness_.empty() ? 0 : io::status(witness_).modified;
    if (time == time_) return;
    std::shared_ptr<const Checksums> listed = later_.find<Checksums>(time);
    if (!listed) {
      const auto read = std::make_shared<Checksums>();
      for (const ShardEntry& now : folder_.manifest().shards) (*read)[now.path] = now.checksum;
      later_.put(time, listed = read, 200 * std::ssize(*read));
    }
    if (const auto now = listed->find(shard.path);
        now == listed->end() || now->second != shard.checksum) {
      throw NotFoundError("");
    }
  }

 private:
  using Checksums = std::map<std::string, std::string>;

  DatasetFolder folder_;
  std::string witness_;
  int64_t time_;
  CacheShare later_;
};

struct Footer {
  SchemaPtr schema;
  std::string_view format;
  std::string slowness;
};

Footer read_footer(ShardEntry& shard, bool wants_slowness) {
  const io::FileBytes contents(shard.path);
  shard.bytes = contents.size();
  try {
    const std::unique_ptr<ShardFile> file = open_shard_file(contents);
    shard.rows = file->groups().rows();
    return {file->schema(), file->format(), wants_slowness ? file->slowness() : ""};
  } catch (const DataError& error) {
    fail<DataError>("{} cannot be read: {}", printable(shard.path, 1000), error.what());
  }
}

}  // namespace

void fail_several_splits(const std::string& name, const std::vector<std::string>& splits) {
  fail<UsageError>("{} has several splits: {}. Name one.", name, quoted_list(splits));
}

void fail_unknown_split(const std::string& name, const std::string& split,
                        const std::vector<std::string>& splits) {
  fail<UsageError>("{} has no split '{}'.{} It has {}.", name, printable(split),
                   did_you_mean(split, splits), quoted_list(splits));
}

// A version is the revision, a dash and the dataset's hash.
Catalog read_catalog(const DatasetFolder& folder, const OpenOptions& options) {
  const auto continuity = std::make_shared<const Continuity>(folder);
  const std::string wanted = options.version.value_or("");
  const auto manifest = std::make_shared<Manifest>(
      folder.manifest(parse_number<int64_t>(wanted.substr(0, wanted.find('-'))).value_or(0)));
  if (!is_one_of(manifest->format, {"arrow", "parquet"})) {
    fail<DataError>("{} has shards in the format '{}', which this shardsmith does not read",
                    folder.name(), printable(manifest->format));
  }
  const std::vector<std::string> splits = split_names(manifest->shards);
  if (options.split) {
    std::erase_if(manifest->shards, [&](auto& shard) { return shard.split != *options.split; });
    if (manifest->shards.empty()) fail_unknown_split(folder.name(), *options.split, splits);
  } else if (splits.size() > 1) {
    fail_several_splits(folder.name(), splits);
  }
  manifest->inputs = {};
  manifest->blobs = {};
  if (!io::exists(folder.work_folder(manifest->revision))) manifest->cleanup = {};
  const io::Capabilities& can = io::capabilities(folder.file(""));
  return {folder.name(),
          std::move(manifest->shards),
          manifest->schema,
          manifest->format,
          fmt::format("{}-{}", manifest->revision, manifest->dataset_hash),
          [folder](const ShardEntry& shard) {
            return io::join(folder.name(), printable(shard.path, 1000));
          },
          [folder, manifest, continuity](const ShardEntry& shard) {
            const auto open_at = [&](const std::string& path) {
              return io::FileBytes(path, shard.bytes, shard.checksum);
            };
            io::FileBytes bytes = folder.with_shard(*manifest, shard.path, open_at);
            continuity->check(shard);
            return bytes;
          },
          [folder, manifest](const std::string& blob) { return folder.locate(*manifest, blob); },
          can.is_remote,
          can.requests_in_flight,
          folder.file("")};
}

Catalog survey_files(std::vector<ShardEntry> shards, const std::string& name,
                     std::vector<std::string>* slow, const SchemaHook& hook) {
  Catalog catalog{.name = name,
                  .name_of = [](const ShardEntry& shard) { return printable(shard.path, 1000); },
                  .map =
                      [here = io::canonical(".")](const ShardEntry& shard) {
                        return io::FileBytes(
                            io::is_absolute(shard.path) ? shard.path : io::join(here, shard.path));
                      }};
  for (const ShardEntry& shard : shards) {
    const io::Capabilities& can = io::capabilities(shard.path);
    catalog.is_remote = catalog.is_remote || can.is_remote;
    catalog.requests_in_flight = std::max(catalog.requests_in_flight, can.requests_in_flight);
  }
  Hasher version;
  SchemaPtr of_empty_files;
  // For each cause, a remark on the first such file, and how many there are.
  std::map<std::string, std::pair<std::string, int64_t>> slow_files;
  // A few schemas are held at a time, since there may be a great many.
  constexpr size_t kAtOnce = 2048;
  for (size_t first = 0; first < shards.size(); first += kAtOnce) {
    std::vector<Footer> footers(std::min(kAtOnce, shards.size() - first));
    parallel_for(
        footers.size(),
        catalog.is_remote ? Threads(catalog.requests_in_flight, Threads::kBlockingIo) : Threads(),
        [&](size_t i) {
          Footer& footer = footers[i] = read_footer(shards[first + i], slow != nullptr);
          if (hook) footer.schema = hook(first + i, footer.schema, shards[first + i].rows);
        });
    for (size_t i = 0; i < footers.size(); ++i) {
      const ShardEntry& shard = shards[first + i];
      const Footer& footer = footers[i];
      // The types of a file without rows are often guesses, and hold no value that needs them.
      if (shard.rows == 0 && !of_empty_files) of_empty_files = footer.schema;
      if (shard.rows > 0) {
        catalog.schema = catalog.schema
                             ? unify(catalog.schema, footer.schema, catalog.name_of(shard))
                             : footer.schema;
      }
      catalog.format =
          catalog.format.empty() || catalog.format == footer.format ? footer.format : "mixed";
      if (!footer.slowness.empty()) {
        auto& [remark, count] = slow_files[footer.slowness.substr(0, 20)];
        if (count++ == 0)
          remark = catalog.name_of(shard) + " is slow to read at random: " + footer.slowness + ".";
      }
      version.add_item(io::name_of(shard.path));
      version.add_number(shard.bytes);
      version.add_number(shard.rows);
    }
  }
  for (const auto& [cause, found] : slow_files) {
    const auto& [remark, count] = found;
    const std::string others =
        count > 1 ? " So it is with " + format_count(count - 1, "more file") + "." : "";
    slow->push_back(remark + others + " `shardsmith pack table` mends that.");
  }
  if (!catalog.schema) catalog.schema = of_empty_files;
  catalog.shards = std::move(shards);
  catalog.version = version.hex();
  return catalog;
}

std::string describe_paths(std::span<const std::string> paths) {
  const std::string first = paths.empty() ? "" : printable(paths[0], 1000);
  return paths.size() > 1 ? fmt::format("{} and {} more", first, paths.size() - 1) : first;
}

}  // namespace shardsmith
