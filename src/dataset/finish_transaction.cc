// What follows a commit point. Each step may be repeated.

#include <ranges>

#include "base/thread_pool.h"
#include "dataset/card.h"
#include "dataset/revisions.h"
#include "dataset/transaction.h"

namespace shardsmith {
namespace {

void move_into_place(const DatasetFolder& folder, const Manifest& manifest, io::Sync sync) {
  const std::set<std::string> folders = folders_of_new_files(folder, manifest);
  // A file that moved into a folder whose own name was lost would be lost with it.
  std::set<std::string> above;
  for (std::string at : folders) {
    io::make_folders(at);
    while (at.size() > folder.file("").size()) above.insert(at = io::parent_of(at));
  }
  for (const std::string& each : above) io::sync_path(each, sync);
  for (const auto* const files : {&manifest.cleanup.staged, &manifest.cleanup.restored}) {
    const auto paths = std::views::keys(*files);
    for_each_file(folder, {paths.begin(), paths.end()}, [&](const std::string& path) {
      if (const std::string now = folder.locate(manifest, path); now != folder.file(path)) {
        io::move_or_copy(now, folder.file(path), sync);
      }
    });
  }
  for (const std::string& each : folders) io::sync_path(each, sync);
}

void refresh_public_files(const DatasetFolder& folder, const Manifest& manifest,
                          const std::string& scratch, io::Sync sync, Warnings& warnings) {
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
}

// A file that had to be copied to another disk is still in its place afterwards.
void retire_files(const DatasetFolder& folder, const Cleanup& cleanup, io::Sync sync) {
  if (cleanup.retired.empty()) return;
  io::make_folders(folder.retired_folder());
  io::sync_path(folder.private_folder(), sync);
  const auto paths = std::views::keys(cleanup.retired);
  for_each_file(folder, {paths.begin(), paths.end()}, [&](const std::string& path) {
    if (io::exists(folder.file(path)))
      io::move_or_copy(folder.file(path), folder.retired_file(path, cleanup.retired.at(path)),
                       sync);
  });
  io::sync_path(folder.retired_folder(), sync);
}

void remove_old_files(const DatasetFolder& folder, const Manifest& manifest, io::Sync sync) {
  const Cleanup& cleanup = manifest.cleanup;
  std::vector<std::string> files;
  files.reserve(cleanup.superseded.size() + cleanup.retired.size() + 1);
  for (const std::string& path : cleanup.superseded) files.push_back(folder.file(path));
  for (const auto& [path, checksum] : cleanup.retired) files.push_back(folder.file(path));
  if (cleanup.overwrote) {
    for (const io::Entry& entry : io::list(folder.retired_folder()))
      files.push_back(io::join(folder.retired_folder(), entry.name));
  }
  if (manifest.revision > 1) files.push_back(folder.places_file(manifest.revision - 1));
  std::set<std::string> folders;
  for_each_file(folder, files, io::remove_file);
  for (const std::string& file : files) folders.insert(io::parent_of(file));
  for (const std::string& each : folders) {
    if (io::capabilities(each).renames && io::exists(each)) io::sync_path(each, sync);
  }
  for (std::string at : folders) {
    for (; at.size() > folder.file("").size(); at = io::parent_of(at))
      io::remove_folder_if_empty(at);
  }
}

}  // namespace

void for_each_file(const DatasetFolder& folder, const std::vector<std::string>& paths,
                   const std::function<void(const std::string&)>& visit) {
  constexpr int kFilesAtOnce = 32;
  const bool is_remote = io::capabilities(folder.file("")).is_remote;
  parallel_for(paths.size(), {is_remote ? kFilesAtOnce : 1, Threads::kBlockingIo},
               [&](size_t i) { visit(paths[i]); });
}

std::set<std::string> folders_of_new_files(const DatasetFolder& folder, const Manifest& manifest) {
  std::set<std::string> folders;
  for (const auto* const files : {&manifest.cleanup.staged, &manifest.cleanup.restored}) {
    for (const std::string& path : std::views::keys(*files))
      folders.insert(io::parent_of(folder.file(path)));
  }
  return folders;
}

void finish_transaction(const DatasetFolder& folder, const Manifest& manifest, io::Sync sync,
                        Warnings& warnings) {
  // The commit point is made durable here, so that a rerun after a crash does it too.
  io::sync_path(folder.private_folder(), sync);
  move_into_place(folder, manifest, sync);
  const std::string work = folder.work_folder(manifest.revision);
  const std::string scratch = io::join(work, "public.staged");
  refresh_public_files(folder, manifest, scratch, sync, warnings);
  retire_files(folder, manifest.cleanup, sync);
  shrink_manifest(folder, manifest.revision - 1, scratch, sync);
  remove_old_files(folder, manifest, sync);
  io::remove_tree(work);
}

}  // namespace shardsmith
