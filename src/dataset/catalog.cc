#include "dataset/catalog.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "formats/shard_file.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

struct Footer {
  SchemaPtr schema;
  std::string_view format;
  std::string slowness;
  io::Status status;
};

Footer read_footer(ShardEntry& shard, bool wants_slowness) {
  const io::FileBytes contents(shard.path);
  shard.bytes = contents.size();
  try {
    const std::unique_ptr<ShardFile> file = open_shard_file(contents);
    shard.rows = file->groups().rows();
    return {file->schema(), file->format(), wants_slowness ? file->slowness() : "",
            contents.status()};
  } catch (const DataError& error) {
    fail<DataError>("{} cannot be read: {}", printable(shard.path, 1000), error.what());
  }
}

}  // namespace

void fail_several_splits(const std::string& name, const std::vector<std::string>& splits) {
  fail<UsageError>("{} has several splits: {}. Name one with split= or --split.", name,
                   quoted_list(splits));
}

void fail_unknown_split(const std::string& name, const std::string& split,
                        const std::vector<std::string>& splits) {
  fail<UsageError>("{} has no split '{}'.{} It has {}.", name, printable(split),
                   did_you_mean(split, splits), quoted_list(splits));
}

Catalog survey_files(std::vector<ShardEntry> shards, const std::string& name,
                     std::vector<std::string>* slow, const SchemaHook& hook) {
  // With these, a remote file that has been replaced is noticed, also when it is opened again.
  const auto versions = std::make_shared<std::map<std::string, io::Status>>();
  Catalog catalog{.name = name,
                  .name_of = [](const ShardEntry& shard) { return printable(shard.path, 1000); },
                  .map =
                      [here = io::canonical("."), versions](const ShardEntry& shard) {
                        if (const auto known = versions->find(shard.path); known != versions->end())
                          return io::FileBytes(shard.path, known->second);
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
      if (io::capabilities(shard.path).is_remote) (*versions)[shard.path] = footer.status;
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
        count > 1 ? " The same goes for " + format_count(count - 1, "more file") + "." : "";
    slow->push_back(remark + others + " `shardsmith pack table` fixes that.");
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
