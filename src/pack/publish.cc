// The end of a pack: its commit, its last warnings and its summary.

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "dataset/info.h"
#include "pack/asked_columns.h"
#include "pack/commit.h"
#include "pack/pack_call.h"
#include "pack/writer_lock.h"

namespace shardsmith {
namespace {

void warn_of_alike_columns(const std::vector<std::string>& names, Warnings& warnings) {
  std::map<std::string, std::string> by_key;
  for (const std::string& name : names) {
    const auto& [key, first] = *by_key.try_emplace(name_key(name), name).first;
    if (first == name || key.size() < 2) continue;
    warnings.add(fmt::format("'{}' and '{}' are separate columns, though their names are alike",
                             printable(first), printable(name)));
  }
}

void warn_of_tallies(std::span<const Receipt> receipts, Warnings& warnings) {
  Tallies all;
  for (const Receipt& receipt : receipts) {
    for (const auto& [what, count] : receipt.tallies) all[what] += count;
  }
  for (const auto& [what, count] : all) warnings.add(what + ": " + format_count(count));
}

PackSummary summary_of(const DatasetFolder& folder, const Manifest& manifest,
                       const Warnings& warnings) {
  const DatasetInfo info = describe(folder, manifest);
  PackSummary result{.path = info.path,
                     .rows = info.total.rows,
                     .rejected = info.rejected,
                     .shards = info.total.shards,
                     .bytes = info.total.bytes + info.blob_bytes,
                     .dataset_hash = info.dataset_hash,
                     .tokens = info.total.tokens};
  result.warnings = warnings.messages();
  for (const auto& [split, counts] : info.splits) result.splits[split] = counts.rows;
  return result;
}

}  // namespace

void Pack::fail_without_rows() const {
  fail<DataError>("{} no rows, so nothing was committed",
                  inputs_.size() == 1 ? inputs_[0].name + " has" : "the inputs have");
}

PackSummary Pack::commit(const WorkFolder& work, const Stager& stager, const RejectLimit& limit,
                         const io::FileLock& lock) {
  if (!stager.schema()) fail_without_rows();
  for (const auto& [column, type] : options_.column_type) {
    if (is_asked_for(column, context_.settings.options.expand_json)) continue;
    kind_.check_declared(column, stager.schema()->field_names(), context_.settings);
  }
  warn_of_alike_columns(stager.schema()->field_names(), warnings_);
  warn_of_tallies(stager.receipts(), warnings_);

  Transaction transaction =
      settle({folder_, work, context_.settings, base_ && options_.overwrite, base_.get(), entries_,
              stager.receipts(), stager.schema(), threads_, warnings_});
  places_.write(folder_, transaction.manifest().revision, sync_);
  const Manifest& manifest = transaction.commit(lock);
  committed_ = true;
  finish_transaction(folder_, manifest, sync_, warnings_);

  warn_of_missing_splits(manifest);
  PackSummary result = summary(manifest);
  result.changed = true;
  result.added = result.rows - (kept_schema_ ? describe(folder_, *base_).total.rows : 0);
  result.reject_kinds = limit.kinds();
  return result;
}

void Pack::warn_of_missing_splits(const Manifest& manifest) {
  const std::vector<std::string> now = split_names(manifest.shards);
  std::vector<std::string> gone = base_ ? split_names(base_->shards) : now;
  std::erase_if(gone, [&](const std::string& split) { return std::ranges::count(now, split) > 0; });
  if (!gone.empty()) {
    warnings_.add(fmt::format("{} had {} before this overwrite, and now has only {}",
                              folder_.name(), quoted_list(gone), quoted_list(now)));
  }
  if (options_.validation.value_or(0) + options_.test.value_or(0) > 0 &&
      std::ranges::none_of(inputs_, &std::string::empty, &InputFile::split)) {
    warnings_.add("--validation and --test draw only from train, and no input belongs there");
  }
}

PackSummary Pack::summary(const Manifest& manifest) const {
  PackSummary result = summary_of(folder_, manifest, warnings_);
  result.seconds = meter_.seconds();
  return result;
}

PackSummary finish_commit(const DatasetFolder& folder) {
  Warnings warnings;
  const io::FileLock lock = lock_for_writing(folder, warnings);
  const Manifest manifest = finished_manifest(folder, warnings);
  return summary_of(folder, manifest, warnings);
}

}  // namespace shardsmith
