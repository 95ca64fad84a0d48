#include <map>

#include "base/cache.h"
#include "base/text.h"
#include "base/units.h"
#include "dataset/catalog.h"
#include "dataset/dataset_folder.h"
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

}  // namespace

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
  choose_split(manifest->shards, options.split, folder.name());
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

}  // namespace shardsmith
