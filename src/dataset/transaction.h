#pragma once

// How a dataset gets its next version. A writer takes the lock, reads the manifest, stages files in
// the next revision's work folder, and tells a Transaction of them. docs/format.md has the steps.

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/warnings.h"
#include "dataset/dataset_folder.h"
#include "io/file_lock.h"

namespace shardsmith {

/// What a blob is called in the work folder.
inline std::string staged_blob_name(std::string_view path) { return io::name_of(path) + ".staged"; }

/// Has a name that pyarrow and `datasets` pass over, and that no split can have.
constexpr std::string_view kSideFolder = "__added-columns";

/// Staged files must be closed, and synced if that is wanted. Their entries hold their names in the
/// work folder, which end in ".staged". No reader sees a change before commit().
class Transaction {
 public:
  /// `base` is the newest version, or null; one that was cut short is finished first. With
  /// `overwrites`, nothing of it is kept. The arguments must outlive the transaction. Throws
  /// ConflictError if there is a later version.
  Transaction(const DatasetFolder& folder, const Manifest* base, io::Sync sync, Warnings& warnings,
              bool overwrites = false);

  /// The next version, which starts as the base. The writer sets all but its files, its rejects
  /// and its hashes.
  Manifest& manifest() { return manifest_; }
  std::string staged_file(std::string_view name) const { return io::join(work_, name); }

  /// The shard follows the others, in its split's folder. With `flat_number` it lies directly in
  /// the dataset's, under that number if it is free, and all shards are put in order of name.
  void add(ShardEntry staged, std::optional<int64_t> flat_number = {});
  /// It is staged as staged_blob_name says, and may be added twice.
  void add_blob(const BlobEntry& blob);
  /// Its lines follow those of rejects.jsonl.
  void add_rejects(const ShardEntry& staged);
  /// The staged shards take the place of one of the base, in the order of rows and in its folder.
  /// They get new names, since a name never stands for other bytes.
  void replace(const std::string& path, std::vector<ShardEntry> staged);
  /// Gives a shard of the base a new entry, in which the shard and each side file is either as it
  /// was or staged. The staged ones get names that sort where the shard's did.
  void revise(const std::string& path, ShardEntry entry);
  /// A shard or blob of the base. These three throw UsageError if it is not there.
  void remove(const std::string& path);
  /// Makes an earlier revision the next, in place of all of the above. Its files must be there.
  void restore(const Manifest& earlier);

  /// The commit point. Throws ConflictError if the lock has lapsed, if another writer came first,
  /// or if a file that is not the dataset's is in the way. finish_transaction comes next.
  const Manifest& commit(const io::FileLock& lock);

 private:
  struct Added {
    ShardEntry shard;
    std::optional<int64_t> flat_number;
  };

  void number_shards();
  void name_sides(ShardEntry& shard, const std::string& stem);
  void list_moves();
  void join_rejects();
  void prepare();

  const DatasetFolder& folder_;
  const Manifest* base_;
  io::Sync sync_;
  Warnings& warnings_;
  Manifest manifest_;
  std::string work_;
  /// For each shard that is kept so far, by its path, what replaces it.
  std::map<std::string, std::optional<std::vector<ShardEntry>>> kept_;
  std::map<std::string, ShardEntry> revised_;
  bool restores_ = false;
  std::vector<Added> added_;
  std::map<std::string, BlobEntry> blobs_;
  std::vector<ShardEntry> rejects_;
};

/// In order on a disk. In a store many go at once, since each takes several requests.
void for_each_file(const DatasetFolder& folder, const std::vector<std::string>& paths,
                   const std::function<void(const std::string&)>& visit);

/// Those that a commit moves files into.
std::set<std::string> folders_of_new_files(const DatasetFolder& folder, const Manifest& manifest);

/// Moves a committed version's staged files into place, refreshes the public files, and retires or
/// deletes those that it has replaced. It may be repeated after a crash.
void finish_transaction(const DatasetFolder& folder, const Manifest& manifest, io::Sync sync,
                        Warnings& warnings);

/// Throws ConflictError if the folder has a file that is not the dataset's, under a name that a
/// commit might need. Asking first spares a long job a late refusal.
void check_room(const DatasetFolder& folder, const Manifest* base, std::string_view format,
                std::span<const std::string> shard_folders);

}  // namespace shardsmith
