#include <algorithm>

#include "base/progress.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "dataset/info.h"
#include "dataset/manifest_json.h"

namespace shardsmith {
namespace {

constexpr const char* kChecksumDiffers = "damaged: its checksum differs";

std::string find_problem(const DatasetFolder& folder, const Manifest& manifest,
                         const ShardEntry& shard) {
  try {
    return folder.with_shard(manifest, shard, [&](const std::string& path) -> std::string {
      const io::Status status = io::status(path);
      if (status.kind != io::Kind::kFile) throw NotFoundError("");
      if (status.size != shard.bytes) {
        return fmt::format("damaged: it has {} bytes, not {}", status.size, shard.bytes);
      }
      return io::checksum_file(path) == shard.checksum ? "" : kChecksumDiffers;
    });
  } catch (const NotFoundError&) {
    return "missing";
  } catch (const StorageError& error) {
    return fmt::format("unreadable: {}", error.what());
  }
}

// A copy of the folder may have only this manifest, so it counts beside the numbered one.
std::string find_manifest_problem(const DatasetFolder& folder, const Manifest& manifest) {
  if (io::is_seen(folder.work_folder(manifest.revision))) return "";
  const std::string path = folder.file(kManifestFile);
  if (!io::exists(path)) return "missing";
  try {
    const std::string text = io::read_file(path);
    const Manifest copy = parse_manifest(text, path);
    if (!has_its_checksum(text)) return kChecksumDiffers;
    const bool same =
        std::ranges::equal(copy.shards, manifest.shards, {}, &ShardEntry::path, &ShardEntry::path);
    if (copy.revision > manifest.revision || (same && copy.dataset_hash == manifest.dataset_hash)) {
      return "";
    }
  } catch (const DataError&) {
    return "damaged: it cannot be read";
  }
  return "damaged: it differs from the committed manifest";
}

// A copy may leave the rejects out, and a later pack may have added to them.
bool are_rejects_damaged(const DatasetFolder& folder, const Manifest& manifest) {
  const std::string path = folder.locate(manifest, std::string(kRejectsFile));
  return !manifest.rejects_checksum.empty() && io::is_file(path) &&
         io::checksum_file(path) != manifest.rejects_checksum &&
         folder.manifest().revision == manifest.revision;
}

}  // namespace

VerifyReport verify(const std::string& path, const VerifyOptions& options) {
  const DatasetFolder folder(path);
  auto [newest, parsed] = folder.find_newest();
  const Manifest manifest = parsed ? std::move(*parsed) : folder.manifest();
  if (!has_its_checksum(io::read_file(newest))) {
    fail<DataError>("{} is {}", newest, kChecksumDiffers);
  }
  const DatasetInfo found = describe(folder, manifest);
  VerifyReport report{.shards = found.total.shards,
                      .bytes = found.total.bytes + found.blob_bytes,
                      .blobs = found.blobs};
  std::vector<ShardEntry> files = manifest.shards;
  for (const ShardEntry& shard : manifest.shards) {
    for (const SideFile& side : shard.sides)
      files.push_back({side.path, "", 0, side.bytes, side.checksum});
  }
  for (const BlobEntry& blob : manifest.blobs)
    files.push_back({blob.path, "", 0, blob.bytes, blob.checksum});
  if (std::string problem = find_manifest_problem(folder, manifest); !problem.empty()) {
    report.damage.push_back({std::string(kManifestFile), std::move(problem)});
  }
  if (are_rejects_damaged(folder, manifest)) {
    report.damage.push_back({std::string(kRejectsFile), kChecksumDiffers});
  }

  ProgressMeter meter(options.quiet, options.on_progress);
  const ThreadBudget budget(thread_count(options.threads));
  std::vector<std::string> problems(files.size());
  parallel_for(problems.size(), options.threads, [&](size_t i) {
    const ShardEntry& shard = files[i];
    problems[i] = find_problem(folder, manifest, shard);
    meter.rows += shard.rows;
    meter.fraction =
        static_cast<double>(meter.bytes += shard.bytes) / static_cast<double>(report.bytes);
  });
  for (size_t i = 0; i < problems.size(); ++i) {
    if (!problems[i].empty()) report.damage.push_back({files[i].path, problems[i]});
  }
  return report;
}

std::string VerifyReport::to_text() const {
  if (ok()) {
    return fmt::format("OK: {}{}, {}, as the manifest says\n", format_count(shards, "shard"),
                       blobs > 0 ? " and " + format_count(blobs, "blob") : "", format_size(bytes));
  }
  std::string text;
  for (const auto& [file, problem] : damage) {
    text += fmt::format("{}: {}\n", printable(file), for_terminal(problem));
  }
  return text + fmt::format("FAILED: {}\n", format_count(std::ssize(damage), "bad file"));
}

std::string VerifyReport::to_json() const {
  Json files = Json::array();
  for (const auto& [file, problem] : damage) {
    files.push_back({{"file", file}, {"problem", problem}});
  }
  return dump({{"ok", ok()},
               {"shards", shards},
               {"blobs", blobs},
               {"bytes", bytes},
               {"damage", files}}) +
         "\n";
}

}  // namespace shardsmith
