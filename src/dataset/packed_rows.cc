#include "dataset/packed_rows.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/cache.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/blobs.h"
#include "dataset/revisions.h"
#include "dataset/shard_store.h"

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

  /// For a reader of an earlier revision than the one that it has seen.
  void set_behind() { time_ = -1; }
  bool is_behind() const { return time_ < 0; }

  /// Throws NotFoundError unless the file under the shard's own name is that shard.
  void check(const ShardEntry& shard) const {
    const int64_t time = witness_.empty() ? 0 : io::status(witness_).modified;
    if (time == time_) return;
    std::shared_ptr<const Checksums> listed = later_.find<Checksums>(time);
    if (!listed) {
      Manifest now = folder_.manifest();
      now.blobs.clear();
      // These may not have been moved yet.
      const auto read = std::make_shared<Checksums>(now.cleanup.retired);
      for (const BlobEntry& file : files_of(now)) (*read)[file.path] = file.checksum;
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

// What all files of one revision share. Its manifest has no lists but the cleanup's.
struct OpenRevision {
  DatasetFolder folder;
  Manifest manifest;
  /// Null for a writer.
  std::unique_ptr<const Continuity> continuity;

  io::FileBytes open(const ShardEntry& shard) const {
    const auto retired = [&] { return folder.retired_file(shard.path, shard.checksum); };
    const std::string own = folder.file(shard.path);
    return folder.with_shard(manifest, shard, [&](const std::string& path) {
      io::FileBytes bytes(path, shard.bytes, shard.checksum);
      if (continuity && (path == own || path != retired())) continuity->check(shard);
      if (!bytes.mapped()) bytes.expect_move(path == own ? retired() : own);
      return bytes;
    });
  }

  std::string find_blob(const std::string& blob) const {
    std::string path = folder.locate(manifest, blob);
    // In a store, looking would take a request for each row. Opening the blob looks in both places.
    const bool looks = continuity && (continuity->is_behind() || !io::capabilities(path).is_remote);
    if (!looks || io::is_seen(path)) return path;
    std::string retired = folder.retired_file(blob, checksum_of_blob(blob));
    return io::is_seen(retired) ? retired : path;
  }
};

// A version is the revision, a dash and the dataset's hash.
StorePtr store_of_files(const std::shared_ptr<const OpenRevision>& revision,
                        std::vector<ShardEntry> files, SchemaPtr schema) {
  const auto& [folder, manifest, continuity] = *revision;
  const io::Capabilities& can = io::capabilities(folder.file(""));
  return shard_store({folder.name(), std::move(files), std::move(schema), manifest.format,
                      fmt::format("{}-{}", manifest.revision, manifest.dataset_hash),
                      [revision](const ShardEntry& shard) {
                        return io::join(revision->folder.name(), printable(shard.path, 1000));
                      },
                      std::bind_front(&OpenRevision::open, revision),
                      std::bind_front(&OpenRevision::find_blob, revision), can.is_remote,
                      can.requests_in_flight, folder.file("")});
}

StorePtr store_of_shards(const DatasetFolder& folder, const Manifest& manifest,
                         std::vector<ShardEntry> shards, bool finds_blobs,
                         std::unique_ptr<const Continuity> continuity) {
  if (!is_one_of(manifest.format, {"arrow", "parquet"})) {
    fail<DataError>("{} has shards in the format '{}', which this shardsmith does not read",
                    folder.name(), printable(manifest.format));
  }
  const bool is_unfinished = continuity && io::is_seen(folder.work_folder(manifest.revision));
  const auto revision = std::make_shared<const OpenRevision>(
      OpenRevision{folder,
                   {.revision = manifest.revision,
                    .format = manifest.format,
                    .dataset_hash = manifest.dataset_hash,
                    .cleanup = is_unfinished ? manifest.cleanup : Cleanup()},
                   std::move(continuity)});
  std::vector<StorePtr> parts(1);
  for (size_t group = 0; group < manifest.added.size(); ++group) {
    std::vector<ShardEntry> files;
    files.reserve(shards.size());
    for (const ShardEntry& shard : shards) {
      const SideFile& side = shard.sides[group];
      files.push_back({side.path, shard.split, shard.rows, side.bytes, side.checksum});
    }
    parts.push_back(store_of_files(revision, std::move(files), manifest.added[group].schema));
  }
  for (ShardEntry& shard : shards) shard.sides = {};
  StorePtr rows = parts[0] = store_of_files(revision, std::move(shards), manifest.schema);
  if (parts.size() > 1) rows = aligned_store(std::move(parts), whole_schema(manifest));
  if (!finds_blobs) return rows;
  return with_found_blobs(std::move(rows), std::bind_front(&OpenRevision::find_blob, revision));
}

}  // namespace

StorePtr open_dataset(const DatasetFolder& folder, const OpenOptions& options) {
  auto continuity = std::make_unique<Continuity>(folder);
  auto [newest_path, found] = folder.find_newest();
  Manifest manifest = found ? std::move(*found) : folder.manifest();
  const int64_t newest = manifest.revision;
  const std::string version = options.version.value_or("");
  const int64_t earlier = parse_number<int64_t>(version.substr(0, version.find('-'))).value_or(0);
  // After a copy, the shards of the recorded versions may be other files of the same names.
  const bool is_copy = newest_path == folder.file(kManifestFile);
  if (options.revision) {
    manifest = kept_manifest(folder, manifest, *options.revision);
  } else if (earlier > 0 && earlier != newest && !is_copy &&
             io::exists(folder.numbered_manifest(earlier))) {
    manifest = recorded_manifest(folder, earlier);
  }
  if (manifest.revision != newest) continuity->set_behind();

  std::vector<ShardEntry> shards = std::move(manifest.shards);
  const std::vector<std::string> splits = split_names(shards);
  if (options.split) {
    std::erase_if(shards, [&](const ShardEntry& shard) { return shard.split != *options.split; });
    // A dataset whose rows have all been deleted is empty under any name.
    if (shards.empty() && !splits.empty())
      fail_unknown_split(folder.name(), *options.split, splits);
  } else if (splits.size() > 1) {
    fail_several_splits(folder.name(), splits);
  }
  return store_of_shards(folder, manifest, std::move(shards), true, std::move(continuity));
}

Dataset rows_of_shards(const DatasetFolder& folder, const Manifest& manifest,
                       std::vector<ShardEntry> shards, bool finds_blobs) {
  return Dataset(store_of_shards(folder, manifest, std::move(shards), finds_blobs, nullptr));
}

}  // namespace shardsmith
