#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dataset/manifest.h"
#include "formats/retired_files.h"
#include "io/folder.h"

namespace shardsmith {

constexpr std::string_view kManifestFile = "manifest.json";
constexpr std::string_view kCardFile = "README.md";
constexpr std::string_view kRejectsFile = "rejects.jsonl";

/// Where a dataset's files lie, and how a version of it is found.
class DatasetFolder {
 public:
  /// Throws UsageError for an empty path.
  explicit DatasetFolder(const std::string& path);

  /// As the user wrote it, for messages.
  const std::string& name() const { return name_; }

  /// These are absolute, so they survive a change of working folder.
  std::string file(std::string_view relative) const { return io::join(root_, relative); }
  std::string private_folder() const { return file(".shardsmith"); }
  std::string private_file(std::string_view name) const { return io::join(private_folder(), name); }
  /// Holds what a writer stages for this revision. It exists until that commit is finished.
  std::string work_folder(int64_t revision) const;
  /// For any revision but the newest, it may hold a delta: see revisions.h.
  std::string numbered_manifest(int64_t revision) const;
  /// The revisions that have one, in ascending order.
  std::vector<int64_t> numbered_manifests() const;
  std::string places_file(int64_t revision) const;
  /// Where a file lies while only earlier revisions have it.
  std::string retired_folder() const { return file(kRetiredFolder); }
  std::string retired_file(const std::string& path, const std::string& checksum) const {
    return file(retired_path(path, checksum));
  }

  /// Whether a pack has been here, as opposed to a folder of other people's files.
  bool holds_dataset() const;

  struct Newest {
    std::string path;
    std::optional<Manifest> manifest;
  };
  /// The newest version, if there is one, and its file: the highest numbered manifest, or a
  /// manifest.json that was copied here since. That one then counts as a later revision than any
  /// that is recorded, and its next shards are numbered above theirs.
  Newest find_newest() const;
  std::string newest_manifest() const { return find_newest().path; }
  std::optional<Manifest> find_manifest() const { return find_newest().manifest; }
  /// Throws NotFoundError if there is none.
  Manifest manifest() const;

  /// Where a shard or blob is at this moment.
  std::string locate(const Manifest& manifest, const std::string& path) const;

  /// Returns use(where the shard is). A commit that is not finished has it under its staged name,
  /// and that commit or a later one may move it at any moment.
  template <typename Use>
  auto with_shard(const Manifest& manifest, const ShardEntry& shard, Use use) const {
    for (int attempt = 0; attempt < 3; ++attempt) {
      try {
        if (attempt == 0) return use(locate(manifest, shard.path));
        return use(attempt == 1 ? file(shard.path) : retired_file(shard.path, shard.checksum));
      } catch (const NotFoundError&) {
        continue;
      }
    }
    return use(file(shard.path));
  }

 private:
  std::vector<io::Entry> private_entries() const;
  bool was_copied_over(const Manifest& shown, const Manifest& recorded, bool is_unfinished) const;

  std::string name_;
  std::string root_;
};

}  // namespace shardsmith
