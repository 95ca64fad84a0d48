#include "edit/edit.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "pack/appending/history.h"
#include "pack/kind.h"
#include "pack/writer_lock.h"

namespace shardsmith {
namespace {

io::FileLock lock_dataset(const DatasetFolder& folder, Warnings& warnings) {
  if (!folder.holds_dataset()) folder.manifest();  // Throws, with the cause.
  return lock_for_writing(folder, warnings);
}

// A kind would check the options, but for that a text needs its tokenizer.
Settings settings_as_recorded(const Manifest& manifest) {
  Settings settings{&kind_named(manifest.recipe), recorded_options(manifest.options)};
  settings.format = manifest.format;
  settings.shard_rows = settings.options.shard_rows.value_or(INT64_MAX);
  settings.shard_size = settings.options.shard_size.value_or(INT64_MAX);
  return settings;
}

bool has_same_files(const ShardEntry& first, const ShardEntry& second) {
  return first.path == second.path &&
         std::ranges::equal(first.sides, second.sides, {}, &SideFile::path, &SideFile::path);
}

}  // namespace

Draft::Draft(const DatasetFolder& place, Manifest newest)
    : folder(place),
      base(std::move(newest)),
      schema(whole_schema(base)),
      settings(settings_as_recorded(base)),
      work(folder, base.revision + 1, io::Sync::kYes) {
  std::vector<int64_t> starts = {0};
  for (const ShardEntry& shard : base.shards) starts.push_back(starts.back() + shard.rows);
  index = RowIndex(std::move(starts));
}

Dataset Draft::rows(bool finds_blobs) const {
  return rows_of_shards(folder, base, base.shards, finds_blobs);
}

Dataset Draft::rows_of(size_t shard, bool finds_blobs) const {
  return rows_of_shards(folder, base, {base.shards.at(shard)}, finds_blobs);
}

std::vector<size_t> Draft::all_shards() const {
  std::vector<size_t> shards(base.shards.size());
  std::iota(shards.begin(), shards.end(), 0);
  return shards;
}

std::vector<size_t> Draft::shards_with(std::span<const int64_t> numbers) const {
  std::vector<size_t> shards;
  for (const int64_t row : numbers) {
    if (shards.empty() || row >= index.start(shards.back() + 1)) shards.push_back(index.find(row));
  }
  return shards;
}

bool Draft::tells_files(const std::string& column) const {
  return std::ranges::count(settings.kind->identity_columns(settings), column) > 0;
}

void Draft::add_tombstones(const std::vector<int64_t>& numbers, Manifest& next) const {
  std::vector<std::string>& all = next.deleted;
  const Dataset packed = rows().select_columns(base.schema->field_names());
  std::ranges::move(tombstones_of(packed.select(numbers), settings), std::back_inserter(all));
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
}

Edit::Edit(std::string action, const std::string& path, const EditOptions& options)
    : action_(std::move(action)),
      meter_(options.quiet, options.on_progress),
      budget_(options.threads),
      folder_(path),
      lock_(lock_dataset(folder_, warnings_)),
      draft_(folder_, finished_manifest(folder_, warnings_)) {}

Edit::~Edit() {
  if (!has_staged_) return;
  try {
    const bool is_committed = io::exists(folder_.numbered_manifest(draft_.base.revision + 1));
    if (is_committed || draft_.work.has_receipts()) return;
    lock_.confirm();
    draft_.work.discard();
  } catch (const std::exception&) {
    return;  // The next writer clears it.
  }
}

void Edit::begin() {
  const WorkFolder& work = draft_.work;
  if (work.plan() && !work.stop_reason() && (work.has_receipts() || work.job())) {
    fail<ConflictError>(
        "{} holds an unfinished pack. Run its own command to finish it, or delete {} to abandon "
        "it.",
        folder_.name(), io::join(folder_.name(), ".shardsmith/" + io::name_of(work.path())));
  }
  if (io::exists(work.file(kEditPlanFile))) {
    if (work.has_receipts())
      warnings_.add("the columns that an unfinished add_columns had computed are thrown away");
    // It goes first, so that no later call counts on what is left of the rest.
    io::remove_file(work.file(kEditPlanFile));
  }
  has_staged_ = true;
  work.discard();
  io::make_folders(work.path());
  io::sync_way_to(work.path(), work.sync());
}

void Edit::for_shards(std::span<const size_t> shards, const std::function<void(size_t)>& job) {
  int64_t total = 0;
  for (const size_t shard : shards) total += draft_.base.shards[shard].rows;
  std::atomic<int64_t> done = 0;
  // Each holds a few batches in memory.
  constexpr int kMostAtOnce = 16;
  parallel_for(shards.size(), std::min(thread_count(0), kMostAtOnce), [&](size_t i) {
    job(shards[i]);
    const ShardEntry& shard = draft_.base.shards[shards[i]];
    meter_.rows += shard.rows;
    meter_.fraction = static_cast<double>(done += shard.rows) / static_cast<double>(total);
  });
}

bool Edit::differs(const std::vector<ShardEntry>& revised) const {
  return !std::ranges::equal(revised, draft_.base.shards, has_same_files);
}

Transaction Edit::transaction() { return {folder_, &draft_.base, io::Sync::kYes, warnings_}; }

EditSummary Edit::commit(Transaction& transaction, const std::vector<ShardEntry>& revised,
                         Change change) {
  const Manifest& base = draft_.base;
  for (size_t i = 0; i < revised.size(); ++i) {
    if (revised[i].rows == 0) {
      transaction.remove(base.shards[i].path);
    } else if (!has_same_files(revised[i], base.shards[i])) {
      transaction.revise(base.shards[i].path, revised[i]);
    }
  }
  change.action = action_;
  transaction.manifest().change = std::move(change);
  if (const auto places = Places::read(folder_, base.revision))
    places->write(folder_, base.revision + 1, io::Sync::kYes);
  const Manifest& manifest = transaction.commit(lock_);
  finish_transaction(folder_, manifest, io::Sync::kYes, warnings_);

  const std::vector<std::string> splits = split_names(manifest.shards);
  for (const std::string& split : split_names(base.shards)) {
    if (std::ranges::count(splits, split) == 0)
      warnings_.add(fmt::format("the split '{}' has no rows left, and is gone", split));
  }
  EditSummary summary = summary_of(manifest);
  summary.changed = true;
  summary.affected = manifest.change.rows;
  for (const BlobEntry& file : files_of(manifest)) {
    if (!manifest.cleanup.staged.contains(file.path)) continue;
    ++summary.files;
    summary.bytes += file.bytes;
  }
  return summary;
}

EditSummary Edit::unchanged() const { return summary_of(draft_.base); }

EditSummary Edit::summary_of(const Manifest& manifest) const {
  return {.path = folder_.name(),
          .action = action_,
          .revision = manifest.revision,
          .rows = manifest.rows(),
          .warnings = warnings_.messages(),
          .seconds = meter_.seconds()};
}

std::string EditSummary::to_text() const {
  std::string text = fmt::format("{}: {} in revision {}\n  {}: ", path, format_count(rows, "row"),
                                 revision, action);
  if (!changed) return text + "nothing to do\n";
  if (action == "vacuum") return text + fmt::format("freed {}\n", format_size(freed));
  if (affected > 0) text += format_count(affected, "row") + ", ";
  text += fmt::format("wrote {} ({}) in {}\n", format_count(files, "file"), format_size(bytes),
                      format_duration(seconds));
  if (action == "delete") text += "  Earlier revisions keep the deleted bytes until `vacuum`.\n";
  return text;
}

std::string EditSummary::to_json() const {
  return dump({{"path", path},
               {"action", action},
               {"revision", revision},
               {"rows", rows},
               {"changed", changed},
               {"affected", affected},
               {"resumed", resumed},
               {"files", files},
               {"bytes", bytes},
               {"freed", freed},
               {"warnings", warnings},
               {"seconds", seconds}}) +
         "\n";
}

}  // namespace shardsmith
