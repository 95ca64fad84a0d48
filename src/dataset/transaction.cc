#include "dataset/transaction.h"

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/blobs.h"
#include "formats/arrow_ipc/schema.h"

namespace shardsmith {
namespace {

[[noreturn]] void fail_in_the_way(const DatasetFolder& folder, std::string_view relative) {
  fail<ConflictError>(
      "{} is in the way and is not part of a dataset, so not even --overwrite replaces it. Move "
      "it, or choose another folder.",
      io::join(folder.name(), relative));
}

[[noreturn]] void fail_overtaken(const DatasetFolder& folder) {
  fail<ConflictError>("another pack committed to {} first. Run this one again.", folder.name());
}

// Whether there is a rejects.jsonl of a version before `base`, which has none. Copying a dataset
// over an earlier copy leaves that. Any other file of that name is in the way.
bool has_stale_rejects(const DatasetFolder& folder, const Manifest* base) {
  if (base != nullptr && base->rejected > 0) return false;
  const io::Kind kind = io::status(folder.file(kRejectsFile)).kind;
  if (kind == io::Kind::kMissing) return false;
  if (base != nullptr && kind == io::Kind::kFile) {
    const std::string start = io::read_start(folder.file(kRejectsFile), 16 << 10);
    const std::string line = start.substr(0, start.find('\n'));
    if (line.starts_with(R"({"file": )") && line.find(R"(", "reason": )") != std::string::npos) {
      return true;
    }
  }
  fail_in_the_way(folder, kRejectsFile);
}

}  // namespace

Transaction::Transaction(const DatasetFolder& folder, const Manifest* base, io::Sync sync,
                         Warnings& warnings, bool overwrites)
    : folder_(folder), base_(base), sync_(sync), warnings_(warnings) {
  if (base != nullptr) {
    if (!overwrites) manifest_ = *base;
    manifest_.revision = base->revision + 1;
    manifest_.next_numbers = base->next_numbers;
  }
  manifest_.cleanup = {.overwrote = overwrites};
  manifest_.change = {};
  // Readers of that version would take what is staged here for its files.
  if (io::exists(folder.numbered_manifest(manifest_.revision))) fail_overtaken(folder);
  if (base != nullptr && io::exists(folder.work_folder(base->revision))) {
    finish_transaction(folder, *base, sync, warnings);
  }
  work_ = folder.work_folder(manifest_.revision);
  if (!io::exists(work_)) {
    io::make_folders(work_);
    io::sync_way_to(work_, sync);
  }
  for (const ShardEntry& shard : manifest_.shards) kept_[shard.path];
  for (const BlobEntry& blob : manifest_.blobs) blobs_[blob.path] = blob;
}

void Transaction::add(ShardEntry staged, std::optional<int64_t> flat_number) {
  added_.push_back({std::move(staged), flat_number});
}

void Transaction::add_blob(const BlobEntry& blob) {
  blobs_[blob.path] = blob;
  manifest_.cleanup.staged[blob.path] = staged_blob_name(blob.path);
}

void Transaction::add_rejects(const ShardEntry& staged) {
  if (staged.rows > 0) rejects_.push_back(staged);
}

void Transaction::replace(const std::string& path, std::vector<ShardEntry> staged) {
  const auto kept = kept_.find(path);
  if (kept == kept_.end() || kept->second) {
    fail<UsageError>("{} has no file '{}' to replace or remove", folder_.name(), printable(path));
  }
  kept->second = std::move(staged);
}

void Transaction::revise(const std::string& path, ShardEntry entry) {
  replace(path, {});
  revised_[path] = std::move(entry);
}

void Transaction::restore(const Manifest& earlier) {
  Manifest next = earlier;
  next.revision = manifest_.revision;
  next.next_numbers = manifest_.next_numbers;
  next.rejected = manifest_.rejected;
  next.rejects_checksum = manifest_.rejects_checksum;
  next.cleanup = {};
  manifest_ = std::move(next);
  restores_ = true;
}

void Transaction::remove(const std::string& path) {
  if (blobs_.erase(path) == 0) replace(path, {});
  manifest_.cleanup.staged.erase(path);
}

// A suffix follows the format's, so that a glob for shards passes them over, while `load_dataset`
// still knows them.
void Transaction::name_sides(ShardEntry& shard, const std::string& stem) {
  for (size_t i = 0; i < shard.sides.size(); ++i) {
    std::string& path = shard.sides[i].path;
    if (!path.ends_with(".staged")) continue;
    std::string own = fmt::format("{}/{}/{}/{}.{}.side", kSideFolder, manifest_.added.at(i).number,
                                  shard.split, stem, manifest_.format);
    manifest_.cleanup.staged[own] = std::exchange(path, own);
  }
}

void Transaction::number_shards() {
  const auto list = [&](ShardEntry shard, bool is_flat, std::optional<int64_t> wanted) {
    const auto path_of = [&](int64_t number) {
      return io::join(is_flat ? "" : shard.split,
                      fmt::format("{:05}.{}", number, manifest_.format));
    };
    int64_t& next = manifest_.next_numbers[shard.split];
    int64_t number = wanted.value_or(next);
    const std::string stem = path_of(number).substr(0, path_of(number).rfind('.')) + "-r";
    const auto revised = kept_.lower_bound(stem);
    if ((revised != kept_.end() && revised->first.starts_with(stem)) ||
        kept_.contains(path_of(number)) || manifest_.cleanup.staged.contains(path_of(number))) {
      number = next;
    }
    next = std::max(next, number + 1);
    manifest_.cleanup.staged[path_of(number)] = shard.path;
    shard.path = path_of(number);
    name_sides(shard, fmt::format("{:05}", number));
    manifest_.shards.push_back(std::move(shard));
  };
  for (ShardEntry& old : std::exchange(manifest_.shards, {})) {
    const auto& replacement = kept_.at(old.path);
    if (!replacement) {
      manifest_.shards.push_back(std::move(old));
      continue;
    }
    if (const auto revised = revised_.find(old.path); revised != revised_.end()) {
      ShardEntry& shard = manifest_.shards.emplace_back(std::move(revised->second));
      const std::string name = io::name_of(old.path);
      const std::string stem =
          fmt::format("{}-r{}", name.substr(0, name.find_first_of("-.")), manifest_.revision);
      name_sides(shard, stem);
      if (shard.path == old.path) continue;
      const std::string own = fmt::format(
          "{}{}.{}", old.path.substr(0, old.path.size() - name.size()), stem, manifest_.format);
      manifest_.cleanup.staged[own] = std::exchange(shard.path, own);
    }
    for (const ShardEntry& shard : *replacement) list(shard, io::name_of(old.path) == old.path, {});
  }
  for (const auto& [shard, number] : added_) list(shard, number.has_value(), number);
  if (std::ranges::any_of(added_, [](const Added& each) { return each.flat_number.has_value(); })) {
    std::ranges::sort(manifest_.shards, {}, &ShardEntry::path);
  }
}

void Transaction::join_rejects() {
  const std::string name(kRejectsFile);
  const bool is_stale = has_stale_rejects(folder_, base_);
  if (is_stale) warnings_.add(name + " was left from an earlier version, and has been dropped");
  std::vector<std::string> parts;
  if (!rejects_.empty() && manifest_.rejected > 0 && io::exists(folder_.file(name))) {
    parts.push_back(folder_.file(name));
    if (!manifest_.rejects_checksum.empty() &&
        io::checksum_file(parts[0]) != manifest_.rejects_checksum) {
      warnings_.add(name + " has been edited or damaged; the new rejects follow what it holds");
    }
  }
  for (const ShardEntry& part : rejects_) {
    parts.push_back(staged_file(part.path));
    manifest_.rejected += part.rows;
  }
  if (manifest_.rejected == 0 && (is_stale || (base_ != nullptr && base_->rejected > 0))) {
    manifest_.cleanup.superseded.push_back(name);
  }
  if (parts.empty()) return;
  io::OutputFile joined(staged_file(manifest_.cleanup.staged[name] = "rejects.staged"), sync_);
  Hasher hasher;
  for (const std::string& part : parts) {
    io::read_in_blocks(part, [&](std::string_view block) {
      joined.write(block);
      hasher.add(block);
    });
  }
  joined.close();
  manifest_.rejects_checksum = hasher.hex();
}

void Transaction::list_moves() {
  Cleanup& cleanup = manifest_.cleanup;
  std::map<std::string, std::string> fresh;
  for (const BlobEntry& file : files_of(manifest_)) fresh[file.path] = file.checksum;
  for (const BlobEntry& file : files_of(*base_)) {
    if (const auto kept = fresh.find(file.path);
        kept != fresh.end() && kept->second == file.checksum) {
      fresh.erase(kept);
    } else if (cleanup.overwrote) {
      cleanup.superseded.push_back(file.path);
    } else {
      cleanup.retired[file.path] = file.checksum;
    }
  }
  if (restores_) cleanup.restored = std::move(fresh);
}

void Transaction::prepare() {
  if (!restores_) {
    number_shards();
    manifest_.blobs.clear();
    for (const auto& [path, blob] : blobs_) manifest_.blobs.push_back(blob);
  }
  if (base_ != nullptr) list_moves();
  join_rejects();
  manifest_.schema_text = encode_schema(*manifest_.schema);
  for (ColumnGroup& group : manifest_.added) group.schema_text = encode_schema(*group.schema);
  manifest_.dataset_hash = compute_dataset_hash(manifest_);
}

const Manifest& Transaction::commit(const io::FileLock& lock) {
  prepare();
  // Or else the files of a writer that has taken over would seem to be in the way.
  lock.confirm();
  std::vector<std::string> fresh;
  for (const auto* const files : {&manifest_.cleanup.staged, &manifest_.cleanup.restored}) {
    for (const auto& [path, other] : *files) {
      // A blob's name says what it holds, so replacing one changes nothing, or repairs it.
      if (path != kRejectsFile && checksum_of_blob(path).empty()) fresh.push_back(path);
    }
  }
  for_each_file(folder_, fresh, [this](const std::string& path) {
    if (io::exists(folder_.file(path))) fail_in_the_way(folder_, path);
  });
  lock.confirm();
  // One that cannot be made, as behind a link that leads nowhere, is better found now.
  std::ranges::for_each(folders_of_new_files(folder_, manifest_), io::make_folders);
  const std::string scratch = staged_file("manifest.staged");
  // A copy without the dot-folder has the revision before only in the file that is to be replaced.
  if (base_ != nullptr && !manifest_.cleanup.overwrote && folder_.numbered_manifests().empty()) {
    io::replace_file(folder_.numbered_manifest(base_->revision),
                     io::read_file(folder_.file(kManifestFile)), scratch, sync_);
  }
  if (!io::create_if_absent(folder_.numbered_manifest(manifest_.revision),
                            to_json(manifest_, WithCleanup::kYes), scratch, sync_)) {
    fail_overtaken(folder_);
  }
  return manifest_;
}

void check_room(const DatasetFolder& folder, const Manifest* base, std::string_view format,
                std::span<const std::string> shard_folders) {
  has_stale_rejects(folder, base);
  std::set<std::string_view> own;
  for (size_t i = 0; base != nullptr && i < base->shards.size(); ++i) {
    own.insert(base->shards[i].path);
  }
  for (const std::string& split : shard_folders) {
    if (io::status(folder.file(split)).kind == io::Kind::kFile) fail_in_the_way(folder, split);
    const int64_t next =
        base != nullptr && base->next_numbers.contains(split) ? base->next_numbers.at(split) : 0;
    for (const io::Entry& entry : io::list(folder.file(split))) {
      if (extension_of(entry.name) != format || own.contains(io::join(split, entry.name))) continue;
      const auto number = parse_number<int64_t>(entry.name.substr(0, entry.name.rfind('.')));
      // A number far ahead will hardly be reached, and the commit checks again.
      constexpr int64_t kWithinReach = 50'000;
      if (number && *number >= next && *number < next + kWithinReach) {
        fail_in_the_way(folder, io::join(split, entry.name));
      }
    }
  }
}

}  // namespace shardsmith
