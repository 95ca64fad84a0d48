#include "dataset/transaction.h"

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/blobs.h"
#include "dataset/card.h"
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

std::set<std::string> folders_of_staged(const DatasetFolder& folder, const Manifest& manifest) {
  std::set<std::string> folders;
  for (const auto& [path, staged] : manifest.cleanup.staged) {
    folders.insert(io::parent_of(folder.file(path)));
  }
  return folders;
}

void move_into_place(const DatasetFolder& folder, const Manifest& manifest, io::Sync sync) {
  const std::set<std::string> folders = folders_of_staged(folder, manifest);
  // A file that moved into a folder whose own name was lost would be lost with it.
  std::set<std::string> above;
  for (std::string at : folders) {
    io::make_folders(at);
    while (at.size() > folder.file("").size()) above.insert(at = io::parent_of(at));
  }
  for (const std::string& each : above) io::sync_path(each, sync);
  for (const auto& [path, staged] : manifest.cleanup.staged) {
    heartbeat();
    if (const std::string now = folder.locate(manifest, path); now != folder.file(path)) {
      io::move_or_copy(now, folder.file(path), sync);
    }
  }
  for (const std::string& each : folders) io::sync_path(each, sync);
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

void Transaction::remove(const std::string& path) {
  if (blobs_.erase(path) == 0) replace(path, {});
  manifest_.cleanup.staged.erase(path);
}

void Transaction::number_shards() {
  const auto list = [&](ShardEntry shard, bool is_flat, std::optional<int64_t> wanted) {
    const auto path_of = [&](int64_t number) {
      return io::join(is_flat ? "" : shard.split,
                      fmt::format("{:05}.{}", number, manifest_.format));
    };
    int64_t& next = manifest_.next_numbers[shard.split];
    int64_t number = wanted.value_or(next);
    if (kept_.contains(path_of(number)) || manifest_.cleanup.staged.contains(path_of(number))) {
      number = next;
    }
    next = std::max(next, number + 1);
    manifest_.cleanup.staged[path_of(number)] = shard.path;
    shard.path = path_of(number);
    manifest_.shards.push_back(std::move(shard));
  };
  for (ShardEntry& old : std::exchange(manifest_.shards, {})) {
    const auto& replacement = kept_.at(old.path);
    if (!replacement) {
      manifest_.shards.push_back(std::move(old));
      continue;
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

void Transaction::prepare() {
  number_shards();
  manifest_.blobs.clear();
  for (const auto& [path, blob] : blobs_) manifest_.blobs.push_back(blob);
  if (base_ != nullptr) {
    for (const ShardEntry& shard : base_->shards) {
      const auto kept = kept_.find(shard.path);
      if (kept == kept_.end() || kept->second) manifest_.cleanup.superseded.push_back(shard.path);
    }
    for (const BlobEntry& blob : base_->blobs) {
      if (!blobs_.contains(blob.path)) manifest_.cleanup.superseded.push_back(blob.path);
    }
  }
  join_rejects();
  manifest_.schema_text = encode_schema(*manifest_.schema);
  manifest_.dataset_hash = compute_dataset_hash(manifest_);
}

const Manifest& Transaction::commit(const io::FileLock& lock) {
  prepare();
  lock.confirm();
  for (const auto& [path, staged] : manifest_.cleanup.staged) {
    // A blob's name says what it holds, so replacing one changes nothing, or mends it.
    const bool replaces = path == kRejectsFile || !checksum_of_blob(path).empty();
    if (!replaces && io::exists(folder_.file(path))) fail_in_the_way(folder_, path);
  }
  // One that cannot be made, as behind a link that leads nowhere, is better found now.
  std::ranges::for_each(folders_of_staged(folder_, manifest_), io::make_folders);
  const std::string scratch = staged_file("manifest.staged");
  io::OutputFile output(scratch, sync_);
  output.write(to_json(manifest_, WithCleanup::kYes));
  output.close();
  io::sync_path(work_, sync_);
  if (!io::rename_if_absent(scratch, folder_.numbered_manifest(manifest_.revision))) {
    fail_overtaken(folder_);
  }
  return manifest_;
}

void finish_transaction(const DatasetFolder& folder, const Manifest& manifest, io::Sync sync,
                        Warnings& warnings) {
  // The commit point is made durable here, so that a rerun after a crash does it too.
  io::sync_path(folder.private_folder(), sync);
  move_into_place(folder, manifest, sync);

  const std::string work = folder.work_folder(manifest.revision);
  const std::string scratch = io::join(work, "public.staged");
  const std::string card_path = folder.file(kCardFile);
  if (const std::optional<std::string> card =
          io::exists(card_path) ? refreshed_card(io::read_file(card_path), manifest, warnings)
                                : new_card(manifest)) {
    io::replace_file(card_path, *card, scratch, sync);
  } else {
    warnings.add(
        fmt::format("{} is not a card that shardsmith wrote, so it was left alone, and does not "
                    "tell load_dataset the splits",
                    io::join(folder.name(), kCardFile)));
  }
  io::replace_file(folder.file(kManifestFile), to_json(manifest, WithCleanup::kNo), scratch, sync);

  std::set<std::string> folders;
  for (const std::string& path : manifest.cleanup.superseded) {
    heartbeat();
    io::remove_file(folder.file(path));
    folders.insert(io::parent_of(folder.file(path)));
  }
  for (const std::string& each : folders) {
    if (io::exists(each)) io::sync_path(each, sync);
    io::remove_folder_if_empty(each);
  }
  if (manifest.blobs.empty() && folders.size() > 1) {
    io::remove_folder_if_empty(folder.file("blobs"));
  }
  io::remove_tree(work);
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
