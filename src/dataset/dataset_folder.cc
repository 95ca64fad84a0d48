#include "dataset/dataset_folder.h"

#include <algorithm>
#include <set>

#include "base/heartbeat.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "base/warnings.h"
#include "columns/blobs.h"
#include "dataset/card.h"
#include "io/store.h"

namespace shardsmith {
namespace {

// A numbered manifest starts with the text of the manifest.json that was made from it. The revision
// and the hash come first, so a large one need not be read to its end.
bool is_absent_or_made_from(const std::string& path, std::string_view numbered) {
  std::string start(64 << 10, '\0');
  try {
    start.resize(io::InputFile(path).read(start));
  } catch (const NotFoundError&) {
    return true;
  } catch (const StorageError&) {
    if (io::status(path).kind == io::Kind::kFile) throw;
    return true;
  }
  return numbered.starts_with(start.substr(0, start.find("\n  \"manifest_checksum\"")));
}

bool is_undamaged_manifest(std::string_view text) {
  try {
    return parse_json(text).contains("format_version") && has_its_checksum(text);
  } catch (const Json::exception&) {
    return false;
  } catch (const DataError&) {
    return false;
  }
}

bool are_one_version(const Manifest& first, const Manifest& second) {
  return to_json(first, WithCleanup::kNo) == to_json(second, WithCleanup::kNo);
}

int64_t time_written(const std::string& path) {
  return io::is_url(path) ? io::store::examine(path).modified.count() : io::status(path).modified;
}

}  // namespace

DatasetFolder::DatasetFolder(const std::string& path) : name_(printable(path, 1000)) {
  if (path.empty() || path.find('\0') != std::string::npos) {
    fail<UsageError>("'{}' is not a path", name_);
  }
  io::check_location(path);
  root_ = io::canonical(path);
}

std::string DatasetFolder::work_folder(int64_t revision) const {
  return private_file(fmt::format("pack-{:05}", revision));
}

std::string DatasetFolder::numbered_manifest(int64_t revision) const {
  return private_file(fmt::format("manifest-{:05}.json", revision));
}

bool DatasetFolder::holds_dataset() const {
  const auto is_more_than_a_lock = [](const io::Entry& entry) {
    return !entry.name.starts_with("lock");
  };
  if (std::ranges::any_of(io::list(private_folder()), is_more_than_a_lock)) return true;
  if (io::status(file(kManifestFile)).kind != io::Kind::kFile) return false;
  const std::string text = io::read_file(file(kManifestFile));
  return text.find(R"("format_version")") != std::string::npos &&
         text.find(R"("revision")") != std::string::npos;
}

Manifest DatasetFolder::manifest(int64_t revision) const {
  if (revision == 0) return manifest();
  Newest newest = find_newest();
  const std::string path = numbered_manifest(revision);
  // After a copy, the shards of the recorded versions may be other files of the same names.
  if (newest.path != path && newest.path != file(kManifestFile) && io::exists(path)) {
    return parse_manifest(io::read_file(path), path);
  }
  return newest.manifest ? std::move(*newest.manifest) : manifest();
}

// `shown` is in manifest.json, and is not the highest numbered manifest, `recorded`.
bool DatasetFolder::was_copied_over(const Manifest& shown, const Manifest& recorded,
                                    bool is_unfinished) const {
  // The commit that has yet to replace it was made on top of a copy.
  if (is_unfinished && shown.revision < recorded.revision &&
      !io::exists(numbered_manifest(recorded.revision - 1))) {
    return false;
  }
  const std::string path = numbered_manifest(shown.revision);
  if (shown.revision >= recorded.revision || !io::exists(path) ||
      !are_one_version(shown, parse_manifest(io::read_file(path), path))) {
    return true;
  }
  // It is an earlier version of this folder, unless the same rows were packed anew and copied here.
  return !is_unfinished && !shown.shards.empty() &&
         time_written(file(shown.shards.back().path)) >
             time_written(numbered_manifest(recorded.revision));
}

DatasetFolder::Newest DatasetFolder::find_newest() const {
  int64_t highest = 0;
  for (const io::Entry& entry : io::list(private_folder())) {
    const std::string_view name = entry.name;
    if (!name.starts_with("manifest-") || !name.ends_with(".json")) continue;
    highest =
        std::max(highest, parse_number<int64_t>(name.substr(9, name.size() - 14)).value_or(0));
  }
  const std::string shown_path = file(kManifestFile);
  const std::string path = highest > 0 ? numbered_manifest(highest) : shown_path;
  if (highest == 0 && !io::exists(path)) return {path};
  const std::string text = io::read_file(path);
  Manifest recorded = parse_manifest(text, path);
  if (highest == 0 || is_absent_or_made_from(shown_path, text) || !has_its_checksum(text)) {
    return {path, std::move(recorded)};
  }

  // In this order, since a commit replaces manifest.json before it removes its work folder.
  const bool is_unfinished = io::exists(work_folder(highest));
  const std::string shown_text = io::read_file(shown_path);
  if (!is_undamaged_manifest(shown_text)) return {path, std::move(recorded)};
  Manifest shown = parse_manifest(shown_text, shown_path);
  if (are_one_version(shown, recorded) || !was_copied_over(shown, recorded, is_unfinished)) {
    return {path, std::move(recorded)};
  }
  // Another commit has come and gone meanwhile.
  if (const std::string later = numbered_manifest(shown.revision);
      shown.revision > highest && io::exists(later)) {
    return {later, parse_manifest(io::read_file(later), later)};
  }
  shown.revision = std::max(shown.revision, highest + 1);
  for (const auto& [split, next] : recorded.next_numbers) {
    shown.next_numbers[split] = std::max(shown.next_numbers[split], next);
  }
  return {shown_path, std::move(shown)};
}

std::string DatasetFolder::newest_manifest() const { return find_newest().path; }

std::optional<Manifest> DatasetFolder::find_manifest() const { return find_newest().manifest; }

Manifest DatasetFolder::manifest() const {
  if (std::optional<Manifest> found = find_manifest()) return std::move(*found);
  if (io::exists(work_folder(1))) {
    fail<NotFoundError>("{} holds a pack that has not finished. Run its command again.", name_);
  }
  if (!io::exists(root_)) fail<NotFoundError>("{} does not exist", name_);
  fail<NotFoundError>("{} is not a dataset: it has no {}", name_, kManifestFile);
}

std::string DatasetFolder::locate(const Manifest& manifest, const std::string& path) const {
  if (const auto staged = manifest.cleanup.staged.find(path);
      staged != manifest.cleanup.staged.end()) {
    std::string waiting = io::join(work_folder(manifest.revision), staged->second);
    if (io::exists(waiting)) return waiting;
  }
  return file(path);
}

void DatasetFolder::fail_in_the_way(std::string_view relative) const {
  fail<ConflictError>(
      "{} is in the way and is not part of a dataset, so not even --overwrite replaces it. Move "
      "it, or choose another folder.",
      io::join(name_, relative));
}

void DatasetFolder::commit(const Manifest& manifest, io::Sync sync) const {
  for (const auto& [path, staged] : manifest.cleanup.staged) {
    // A blob's name says what it holds, so replacing one changes nothing, or mends it.
    const bool replaces = path == kRejectsFile || !checksum_of_blob(path).empty();
    if (!replaces && io::exists(file(path))) fail_in_the_way(path);
  }
  const std::string work = work_folder(manifest.revision);
  const std::string scratch = io::join(work, "manifest.staged");
  io::OutputFile output(scratch, sync);
  output.write(to_json(manifest, WithCleanup::kYes));
  output.close();
  io::sync_path(work, sync);
  if (!io::rename_if_absent(scratch, numbered_manifest(manifest.revision))) {
    fail<ConflictError>("another pack committed to {} first. Run this one again.", name_);
  }
}

void DatasetFolder::move_into_place(const Manifest& manifest, io::Sync sync) const {
  std::set<std::string> folders;
  for (const auto& [path, staged] : manifest.cleanup.staged) {
    folders.insert(io::parent_of(file(path)));
  }
  // A file that moved into a folder whose own name was lost would be lost with it.
  std::set<std::string> above;
  for (const std::string& folder : folders) {
    io::make_folders(folder);
    for (std::string at = folder; at.size() > root_.size();) above.insert(at = io::parent_of(at));
  }
  for (const std::string& folder : above) io::sync_path(folder, sync);
  for (const auto& [path, staged] : manifest.cleanup.staged) {
    heartbeat();
    if (const std::string now = locate(manifest, path); now != file(path)) {
      io::rename(now, file(path));
    }
  }
  for (const std::string& folder : folders) io::sync_path(folder, sync);
}

bool DatasetFolder::finish(const Manifest& manifest, io::Sync sync, Warnings* warnings) const {
  // The commit point is made durable here, so that a rerun after a crash does it too.
  io::sync_path(private_folder(), sync);
  move_into_place(manifest, sync);

  const std::string work = work_folder(manifest.revision);
  const std::string scratch = io::join(work, "public.staged");
  const std::string card_path = file(kCardFile);
  Warnings unheard;
  const std::optional<std::string> card =
      io::exists(card_path) ? refreshed_card(io::read_file(card_path), manifest,
                                             warnings != nullptr ? *warnings : unheard)
                            : new_card(manifest);
  if (card) io::replace_file(card_path, *card, scratch, sync);
  io::replace_file(file(kManifestFile), to_json(manifest, WithCleanup::kNo), scratch, sync);

  std::set<std::string> folders;
  for (const std::string& path : manifest.cleanup.superseded) {
    heartbeat();
    io::remove_file(file(path));
    folders.insert(io::parent_of(file(path)));
  }
  for (const std::string& folder : folders) {
    if (io::exists(folder)) io::sync_path(folder, sync);
    io::remove_folder_if_empty(folder);
  }
  if (manifest.blobs.empty() && folders.size() > 1) io::remove_folder_if_empty(file("blobs"));
  io::remove_tree(work);
  return card.has_value();
}

}  // namespace shardsmith
