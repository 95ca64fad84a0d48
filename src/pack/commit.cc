#include "pack/commit.h"

#include <arrow/table.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/thread_pool.h"
#include "columns/conform.h"
#include "columns/type_names.h"
#include "columns/widen.h"
#include "dataset/shard_store.h"
#include "pack/kind.h"
#include "pack/part_writer.h"
#include "shardsmith/dataset.h"

namespace shardsmith {
namespace {

// Consecutive shards of one split, which are kept or rewritten together.
struct Group {
  std::vector<ShardEntry> shards;
  /// The path of the dataset's shard that they are or replace, if any.
  std::string published;
  bool narrow;
  int64_t first_record = 0;
};

std::vector<Group> group_shards(const Staged& staged, const Manifest& kept, bool rewrites_new) {
  std::vector<Group> groups;
  groups.reserve(kept.shards.size() + staged.receipts.size());
  const bool widens = kept.schema && !identical(*kept.schema, *staged.schema);
  for (const ShardEntry& shard : kept.shards) groups.push_back({{shard}, shard.path, widens});
  for (const Receipt& receipt : staged.receipts) {
    const size_t first = groups.size();
    for (const ShardEntry& shard : receipt.shards) {
      if (groups.size() == first || groups.back().shards[0].split != shard.split) {
        groups.push_back({{},
                          "",
                          receipt.has_narrow_shards || rewrites_new ||
                              !identical(*receipt.schema, *staged.schema),
                          receipt.spans[0].span.first});
      }
      groups.back().shards.push_back(shard);
    }
  }
  return groups;
}

[[noreturn]] void fail_lossy(const Staged& staged, const LossyColumn& error) {
  const TypePtr type = staged.schema->GetAllFieldsByName(error.column)[0]->type();
  std::string place = staged.folder.name();
  for (auto receipt = staged.receipts.rbegin(); receipt != staged.receipts.rend(); ++receipt) {
    const FieldPtr field =
        receipt->schema ? receipt->schema->GetFieldByName(error.column) : nullptr;
    if (field && field->type()->Equals(type)) place = receipt->type_places.at(error.column);
  }
  fail<DataError>(
      "{}: column '{}' has to be {} here, which cannot hold a value of another row: {}. {}", place,
      printable(error.column), type_name(*type), error.what(), column_type_advice(error.column));
}

void rewrite(const Staged& staged, Group& group, size_t number, const CompleteRows& complete) {
  // Side files stay as they are, so their shard must stay one.
  const std::vector<SideFile> sides = group.shards[0].sides;
  const Settings settings =
      sides.empty() ? staged.settings : unlimited_shards(staged.settings.format);
  ShardWriter writer(staged.work, settings, fmt::format("wide{:06}", number), group.shards[0].split,
                     1, [](io::OutputFile file) { file.close(); });
  for (const ShardEntry& shard : group.shards) {
    const std::string path =
        group.published.empty() ? staged.work.file(shard.path) : staged.folder.file(shard.path);
    check_undamaged(path, shard.checksum);
    // Unlike open(), this leaves the paths of blobs as they are stored.
    const Dataset rows(shard_store(survey_files({{path}}, path)));
    const int64_t step = std::max<int64_t>(1, shard.rows / (1 + (shard.bytes / kChunkBytes)));
    for (int64_t begin = 0; begin < shard.rows; begin += step) {
      heartbeat();
      arrow::TableBatchReader batches(rows.slice(begin, std::min(begin + step, shard.rows)));
      try {
        while (const BatchPtr batch = unwrap(batches.Next())) {
          writer.write(conform(complete ? complete(batch) : batch, staged.schema), false);
        }
      } catch (const LossyColumn& error) {
        fail_lossy(staged, error);
      }
    }
  }
  group.shards = writer.finish();
  group.shards[0].sides = sides;
}

void refuse_added_names(const Staged& staged, const Manifest& manifest) {
  for (const ColumnGroup& group : manifest.added) {
    for (const std::string& name : group.schema->field_names()) {
      if (staged.schema->GetAllFieldIndices(name).empty()) continue;
      fail<DataError>(
          "the new rows have '{}', which {} has as an added column. Run `shardsmith compact` on "
          "the dataset first.",
          printable(name), staged.folder.name());
    }
  }
}

// Other readers pair side files with shards by position, so each new shard gets its own, of nulls.
void add_empty_sides(const Staged& staged, const Manifest& manifest, ShardEntry& shard) {
  constexpr int64_t kRowsAtOnce = 4096;
  for (const ColumnGroup& group : manifest.added) {
    PartWriter writer(staged.work, staged.settings.format,
                      fmt::format("side{}-{}", group.number, checksum(shard.path)));
    for (int64_t done = 0; done < shard.rows; done += kRowsAtOnce) {
      writer.write(null_rows(group.schema, std::min(kRowsAtOnce, shard.rows - done)));
    }
    const ShardEntry file = writer.finish().at(0);
    shard.sides.push_back({file.path, file.bytes, file.checksum, 0});
  }
}

std::vector<BlobEntry> staged_blobs(const Staged& staged) {
  std::vector<BlobEntry> blobs;
  std::set<std::string_view> seen;
  for (const Receipt& receipt : staged.receipts) {
    for (const BlobEntry& blob : receipt.blobs) {
      if (seen.insert(blob.path).second) blobs.push_back(blob);
    }
  }
  return blobs;
}

void record_inputs(const Staged& staged, Manifest& manifest) {
  std::vector<InputEntry> entries(staged.inputs.begin(), staged.inputs.end());
  for (const Receipt& receipt : staged.receipts) {
    for (const auto& [input, span] : receipt.spans) entries[input].spans.push_back(span);
  }
  std::map<std::string, size_t> positions;
  for (const InputEntry& entry : manifest.inputs) positions.emplace(entry.name, positions.size());
  for (InputEntry& entry : entries) {
    std::ranges::sort(entry.spans, {}, &Span::first);
    if (!entry.whole.empty()) {
      const int64_t end = entry.whole.back().first + entry.whole.back().records;
      // A folder that grew during the pack keeps its separate spans.
      if (entry.spans.back().first + entry.spans.back().records == end) entry.spans = entry.whole;
    }
    const auto [position, is_new] = positions.emplace(entry.name, positions.size());
    (is_new ? manifest.inputs.emplace_back() : manifest.inputs[position->second]) =
        std::move(entry);
  }
}

}  // namespace

void check_undamaged(const std::string& path, const std::string& checksum) {
  if (io::checksum_file(path) != checksum)
    fail<DataError>("{} is damaged: its checksum differs", path);
}

Transaction settle(const Staged& staged) {
  const Settings& settings = staged.settings;
  Transaction transaction(staged.folder, staged.base, staged.work.sync(), staged.warnings,
                          staged.overwrites);
  Manifest& manifest = transaction.manifest();
  refuse_added_names(staged, manifest);
  manifest.change.action = staged.overwrites        ? "overwrite"
                           : staged.base != nullptr ? "append"
                                                    : "pack";
  std::vector<BlobEntry> blobs = staged_blobs(staged);
  const CompleteRows complete = settings.kind->settle(staged, blobs, manifest);

  std::vector<Group> groups = group_shards(staged, manifest, complete != nullptr);
  std::vector<size_t> narrow;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].narrow) narrow.push_back(i);
  }
  // Each rewrite holds a few batches in memory.
  constexpr int kMostAtOnce = 6;
  parallel_for(narrow.size(), std::min(staged.threads, kMostAtOnce), [&](size_t i) {
    Group& group = groups[narrow[i]];
    rewrite(staged, group, narrow[i], group.published.empty() ? complete : nullptr);
  });

  for (Group& group : groups) {
    if (group.published.empty()) {
      const auto number = settings.kind->is_drop_in()
                              ? std::optional(group.first_record / settings.shard_rows)
                              : std::nullopt;
      for (ShardEntry& shard : group.shards) {
        add_empty_sides(staged, manifest, shard);
        manifest.change.rows += shard.rows;
        transaction.add(shard, number);
      }
    } else if (group.narrow && !manifest.added.empty()) {
      transaction.revise(group.published, group.shards[0]);
    } else if (group.narrow) {
      transaction.replace(group.published, group.shards);
    }
  }
  for (const BlobEntry& blob : blobs) transaction.add_blob(blob);
  for (const Receipt& receipt : staged.receipts) transaction.add_rejects(receipt.rejects);
  manifest.format = settings.format;
  manifest.recipe = settings.kind->name();
  manifest.options = settings.recorded;
  manifest.schema = staged.schema;
  record_inputs(staged, manifest);
  return transaction;
}

}  // namespace shardsmith
