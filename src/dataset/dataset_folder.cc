#include "dataset/dataset_folder.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "dataset/revisions.h"

namespace shardsmith {
namespace {

// A numbered manifest starts with the text of the manifest.json that was made from it. The revision
// and the hash come first, so a large one need not be read to its end.
bool is_absent_or_made_from(const std::string& path, std::string_view numbered) {
  std::string start;
  try {
    start = io::read_start(path, 64 << 10);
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

}  // namespace

DatasetFolder::DatasetFolder(const std::string& path) : name_(printable(path, 1000)) {
  if (path.empty() || path.find('\0') != std::string::npos) {
    fail<UsageError>("'{}' is not a path", name_);
  }
  io::check_location(path);
  root_ = io::canonical(io::pinned(path));
}

std::string DatasetFolder::work_folder(int64_t revision) const {
  return private_file(fmt::format("pack-{:05}", revision));
}

std::string DatasetFolder::numbered_manifest(int64_t revision) const {
  return private_file(fmt::format("manifest-{:05}.json", revision));
}

// Without a listing a reader has only manifest.json, whose version is whole too.
std::vector<io::Entry> DatasetFolder::private_entries() const {
  try {
    return io::list(private_folder());
  } catch (const io::Denied&) {
    return {};
  }
}

std::vector<int64_t> DatasetFolder::numbered_manifests() const {
  std::vector<int64_t> numbers;
  for (const io::Entry& entry : private_entries()) {
    const std::string_view name = entry.name;
    if (!name.starts_with("manifest-") || !name.ends_with(".json")) continue;
    const auto number = parse_number<int64_t>(name.substr(9, name.size() - 14));
    if (number && *number > 0) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::string DatasetFolder::places_file(int64_t revision) const {
  return private_file(fmt::format("places-{:05}.json", revision));
}

bool DatasetFolder::holds_dataset() const {
  const auto is_more_than_a_lock = [](const io::Entry& entry) {
    return !entry.name.starts_with("lock");
  };
  if (std::ranges::any_of(private_entries(), is_more_than_a_lock)) return true;
  if (!io::is_file(file(kManifestFile))) return false;
  const auto is_ours = [](std::string_view text) {
    return text.find(R"("format_version")") != std::string::npos &&
           text.find(R"("revision")") != std::string::npos;
  };
  // Those keys come first, unless another program has written the file anew.
  return is_ours(io::read_start(file(kManifestFile), 256)) ||
         is_ours(io::read_file(file(kManifestFile)));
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
      !are_one_version(shown, recorded_manifest(*this, shown.revision))) {
    return true;
  }
  // It is an earlier version of this folder, unless the same rows were packed anew and copied here.
  return !is_unfinished && !shown.shards.empty() &&
         io::status(file(shown.shards.back().path)).modified >
             io::status(numbered_manifest(recorded.revision)).modified;
}

DatasetFolder::Newest DatasetFolder::find_newest() const {
  const std::vector<int64_t> numbers = numbered_manifests();
  const int64_t highest = numbers.empty() ? 0 : numbers.back();
  const std::string shown_path = file(kManifestFile);
  const std::string path = highest > 0 ? numbered_manifest(highest) : shown_path;
  if (highest == 0 && !io::exists(path)) return {path};
  const std::string text = io::read_file(path);
  // Another commit has come meanwhile.
  if (is_delta(text) && io::exists(numbered_manifest(highest + 1))) return find_newest();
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
    return {later, recorded_manifest(*this, shown.revision)};
  }
  shown.revision = std::max(shown.revision, highest + 1);
  for (const auto& [split, next] : recorded.next_numbers) {
    shown.next_numbers[split] = std::max(shown.next_numbers[split], next);
  }
  return {shown_path, std::move(shown)};
}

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
    // A writer that had lost its lease may stage other rows under the same name after the commit.
    // Only rejects and blobs can have had an earlier file in their place.
    const bool is_new = path != kRejectsFile && !path.starts_with("blobs/");
    if (is_new && !io::capabilities(root_).locks && io::is_file(file(path))) return file(path);
    std::string waiting = io::join(work_folder(manifest.revision), staged->second);
    if (io::exists(waiting)) return waiting;
  }
  if (const auto restored = manifest.cleanup.restored.find(path);
      restored != manifest.cleanup.restored.end() && !io::exists(file(path))) {
    return retired_file(path, restored->second);
  }
  return file(path);
}

}  // namespace shardsmith
