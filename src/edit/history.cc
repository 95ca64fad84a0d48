// Listing revisions, going back to one, and freeing them.

#include <algorithm>
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "dataset/revisions.h"
#include "edit/edit.h"

namespace shardsmith {
namespace {

void check_restorable(const Draft& draft, const Manifest& earlier) {
  std::set<std::pair<std::string, std::string>> present;
  for (const BlobEntry& file : files_of(draft.base)) present.emplace(file.path, file.checksum);
  for (const BlobEntry& file : files_of(earlier)) {
    heartbeat();
    if (present.contains({file.path, file.checksum})) continue;
    const io::Status status = io::status(draft.folder.retired_file(file.path, file.checksum));
    if (status.kind == io::Kind::kFile && status.size == file.bytes) continue;
    fail<DataError>("revision {} of {} cannot be restored, since its {} is missing or damaged",
                    earlier.revision, draft.folder.name(), printable(file.path, 1000));
  }
}

// What tells revisions apart, but for their numbers and their rejects.
std::string contents_of(Manifest manifest) {
  manifest.revision = manifest.rejected = 1;
  manifest.rejects_checksum.clear();
  manifest.next_numbers.clear();
  return to_json(manifest, WithCleanup::kNo);
}

// The retired files of the revisions from `oldest` on.
std::set<std::string> files_to_keep(const Draft& draft, int64_t oldest) {
  std::set<std::string> kept;
  for_each_recorded(draft.folder, draft.base.revision, oldest + 1, [&](const Manifest& manifest) {
    for (const auto& [path, checksum] : manifest.cleanup.retired)
      kept.insert(draft.folder.retired_file(path, checksum));
  });
  return kept;
}

}  // namespace

std::vector<Revision> history(const std::string& path) {
  const DatasetFolder folder(path);
  std::vector<Revision> revisions;
  for (const RevisionSummary& kept : kept_revisions(folder, folder.manifest())) {
    const auto& [action, affected, columns, restored] = kept.change;
    revisions.push_back({kept.revision, action, kept.rows, affected, columns,
                         restored > 0 ? std::optional(restored) : std::nullopt, kept.dataset_hash});
  }
  return revisions;
}

std::string to_text(std::span<const Revision> revisions) {
  std::string text = fmt::format("{:>8}  {:>13}  Change\n", "Revision", "Rows");
  for (const Revision& one : revisions) {
    text += fmt::format("{:>8}  {:>13}  {}", one.revision, format_count(one.rows),
                        printable(one.action));
    if (one.restored) text += fmt::format(" of revision {}", *one.restored);
    if (!one.columns.empty()) text += " " + quoted_list(one.columns);
    text += one.affected > 0 ? ": " + format_count(one.affected, "row") + "\n" : "\n";
  }
  return text;
}

std::string to_json(std::span<const Revision> revisions) {
  Json list = Json::array();
  for (const Revision& one : revisions) {
    list.push_back({{"revision", one.revision},
                    {"action", one.action},
                    {"rows", one.rows},
                    {"affected", one.affected},
                    {"columns", one.columns},
                    {"restored", one.restored ? Json(*one.restored) : Json()},
                    {"dataset_hash", one.dataset_hash}});
  }
  return dump(list) + "\n";
}

EditSummary restore(const std::string& path, int64_t revision, const EditOptions& options) {
  Edit edit("restore", path, options);
  const Draft& draft = edit.draft();
  const Manifest earlier = kept_manifest(draft.folder, draft.base, revision);
  if (contents_of(earlier) == contents_of(draft.base)) return edit.unchanged();
  check_restorable(draft, earlier);
  edit.begin();
  Transaction transaction = edit.transaction();
  transaction.restore(earlier);
  return edit.commit(transaction, {}, {.restored = revision});
}

// Manifests go first, and from the oldest, so that every revision that is still listed is whole.
EditSummary vacuum(const std::string& path, int64_t keep, const EditOptions& options) {
  if (keep < 1) throw UsageError("keep is 1 or more, since the newest revision counts too");
  Edit edit("vacuum", path, options);
  const Draft& draft = edit.draft();
  const DatasetFolder& folder = draft.folder;
  const int64_t oldest =
      kept_revisions(folder, draft.base, draft.base.revision - (keep - 1)).front().revision;
  const std::set<std::string> needed = files_to_keep(draft, oldest);
  int64_t freed = 0;
  const auto remove = [&](const std::string& file) {
    heartbeat();
    freed += io::status(file).size;
    io::remove_file(file);
  };
  std::vector<int64_t> numbers = folder.numbered_manifests();
  // Under a manifest that was copied here, the highest number says which names have been used.
  if (!numbers.empty()) numbers.pop_back();
  for (const int64_t number : numbers) {
    if (number >= oldest) break;
    remove(folder.places_file(number));
    remove(folder.numbered_manifest(number));
  }
  io::sync_path(folder.private_folder(), io::Sync::kYes);
  for (const io::Entry& entry : io::list(folder.retired_folder())) {
    const std::string file = io::join(folder.retired_folder(), entry.name);
    if (!needed.contains(file)) remove(file);
  }
  if (io::exists(folder.retired_folder())) io::sync_path(folder.retired_folder(), io::Sync::kYes);
  // What an edit had staged when it was killed is of no use.
  if (!draft.work.plan() && !io::exists(draft.work.file(kEditPlanFile))) draft.work.discard();

  EditSummary summary = edit.unchanged();
  summary.changed = freed > 0;
  summary.freed = freed;
  return summary;
}

}  // namespace shardsmith
