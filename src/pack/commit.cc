#include "pack/commit.h"

#include <arrow/table.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "columns/conform.h"
#include "columns/type_names.h"
#include "columns/widen.h"
#include "dataset/shard_store.h"
#include "formats/arrow_ipc/schema.h"
#include "pack/kinds/cgns/array_places.h"
#include "pack/shard_writer.h"
#include "shardsmith/dataset.h"
#include "simulation/tree_schema.h"

namespace shardsmith {
namespace {

// Consecutive shards of one split, which are kept or rewritten together.
struct Group {
  std::vector<ShardEntry> shards;
  bool published;
  bool narrow;
  int64_t first_record = 0;
};

std::vector<Group> group_shards(const Staged& staged) {
  std::vector<Group> groups;
  if (staged.base != nullptr && !staged.plan.overwrites) {
    const bool narrow = !identical(*staged.base->schema, *staged.schema);
    for (const ShardEntry& shard : staged.base->shards) groups.push_back({{shard}, true, narrow});
  }
  for (const Receipt& receipt : staged.receipts) {
    const size_t first = groups.size();
    for (const ShardEntry& shard : receipt.shards) {
      if (groups.size() == first || groups.back().shards[0].split != shard.split) {
        groups.push_back({{},
                          false,
                          receipt.has_narrow_shards || staged.plan.recipe == "cgns" ||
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

// `places`, if given, complete the samples of staged rows.
void rewrite(const Staged& staged, Group& group, size_t number, const ArrayPlaces* places) {
  ShardWriter writer(staged.work, staged.plan.settings, fmt::format("wide{:06}", number),
                     group.shards[0].split, 1, [](io::OutputFile file) { file.close(); });
  for (const ShardEntry& shard : group.shards) {
    const std::string path =
        group.published ? staged.folder.file(shard.path) : staged.work.file(shard.path);
    // Damage must not be given a fresh checksum.
    if (io::checksum_file(path) != shard.checksum) {
      fail<DataError>("{} is damaged: its checksum differs", path);
    }
    // Unlike open(), this leaves the paths of blobs as they are stored.
    const Dataset rows(shard_store(survey_files({{path}}, path)));
    const int64_t step = std::max<int64_t>(1, shard.rows / (1 + (shard.bytes / kChunkBytes)));
    for (int64_t begin = 0; begin < shard.rows; begin += step) {
      heartbeat();
      arrow::TableBatchReader batches(rows.slice(begin, std::min(begin + step, shard.rows)));
      try {
        while (const BatchPtr batch = unwrap(batches.Next())) {
          writer.write(
              conform(places && !group.published ? places->locate(batch) : batch, staged.schema),
              false);
        }
      } catch (const LossyColumn& error) {
        fail_lossy(staged, error);
      }
    }
  }
  group.shards = writer.finish();
  group.published = false;
}

void number_shards(const Staged& staged, const std::vector<Group>& groups, Manifest& manifest) {
  std::set<std::string> taken;
  for (const Group& group : groups) {
    for (ShardEntry shard : group.shards) {
      if (!group.published) {
        int64_t& next = manifest.next_numbers[shard.split];
        int64_t number = staged.flat ? group.first_record / staged.plan.settings.shard_rows : next;
        const auto path_of = [&] {
          return io::join(staged.flat ? "" : shard.split,
                          fmt::format("{:05}.{}", number, manifest.format));
        };
        if (taken.contains(path_of())) number = next;
        next = std::max(next, number + 1);
        manifest.cleanup.staged[path_of()] = shard.path;
        shard.path = path_of();
      }
      taken.insert(shard.path);
      manifest.shards.push_back(std::move(shard));
    }
  }
  if (staged.flat) std::ranges::sort(manifest.shards, {}, &ShardEntry::path);
  for (size_t i = 0; staged.base != nullptr && i < staged.base->shards.size(); ++i) {
    const std::string& path = staged.base->shards[i].path;
    if (!taken.contains(path)) manifest.cleanup.superseded.push_back(path);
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

std::string join_trees(const Staged& staged, const Manifest* kept, int64_t new_bytes) {
  TreeSchema trees = TreeSchema::parse(kept != nullptr ? kept->trees : "");
  const int64_t stored_bytes = trees.stored_bytes + new_bytes;
  for (const Receipt& receipt : staged.receipts) trees.add(TreeSchema::parse(receipt.trees));
  trees.stored_bytes = stored_bytes;
  trees.report_conflicts(staged.warnings);
  return trees.to_json();
}

void list_blobs(const Staged& staged, std::span<const BlobEntry> added, Manifest& manifest) {
  std::map<std::string, BlobEntry> blobs;
  for (const BlobEntry& blob : added) {
    blobs[blob.path] = blob;
    manifest.cleanup.staged[blob.path] = staged_blob_name(blob.path);
  }
  for (size_t i = 0; staged.base != nullptr && i < staged.base->blobs.size(); ++i) {
    const BlobEntry& blob = staged.base->blobs[i];
    if (!staged.plan.overwrites) blobs[blob.path] = blob;
    if (!blobs.contains(blob.path)) manifest.cleanup.superseded.push_back(blob.path);
  }
  for (auto& [path, blob] : blobs) manifest.blobs.push_back(std::move(blob));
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

void join_rejects(const Staged& staged, Manifest& manifest) {
  const std::string name(kRejectsFile);
  std::vector<std::string> parts;
  const bool keeps_old = manifest.rejected > 0 && io::exists(staged.folder.file(name));
  for (const Receipt& receipt : staged.receipts) {
    if (receipt.rejects.rows > 0) parts.push_back(staged.work.file(receipt.rejects.path));
    manifest.rejected += receipt.rejects.rows;
  }
  if (staged.base != nullptr && staged.base->rejected > 0 && manifest.rejected == 0) {
    manifest.cleanup.superseded.push_back(name);
  }
  if (parts.empty()) return;
  if (keeps_old) parts.insert(parts.begin(), staged.folder.file(name));
  if (keeps_old && !manifest.rejects_checksum.empty() &&
      io::checksum_file(parts[0]) != manifest.rejects_checksum) {
    staged.warnings.add(name + " has been edited or damaged; the new rejects follow what it holds");
  }
  io::OutputFile joined(staged.work.file(manifest.cleanup.staged[name] = "rejects.staged"),
                        staged.work.sync());
  std::vector<char> buffer(1 << 20);
  Hasher hasher;
  for (const std::string& part : parts) {
    io::InputFile file(part);
    while (const size_t count = file.read_some(buffer)) {
      joined.write({buffer.data(), count});
      hasher.add({buffer.data(), count});
    }
  }
  joined.close();
  manifest.rejects_checksum = hasher.hex();
}

}  // namespace

Manifest settle(const Staged& staged) {
  Manifest manifest{.format = staged.plan.settings.format,
                    .recipe = staged.plan.recipe,
                    .options = to_json(staged.plan.settings),
                    .schema_text = encode_schema(*staged.schema),
                    .schema = staged.schema,
                    .cleanup = {.overwrote = staged.plan.overwrites}};
  if (staged.base != nullptr) {
    manifest.revision = staged.base->revision + 1;
    manifest.next_numbers = staged.base->next_numbers;
    if (!staged.plan.overwrites) {
      manifest.inputs = staged.base->inputs;
      manifest.rejected = staged.base->rejected;
      manifest.rejects_checksum = staged.base->rejects_checksum;
    }
  }
  std::vector<BlobEntry> blobs = staged_blobs(staged);
  std::optional<ArrayPlaces> places;
  if (staged.plan.recipe == "cgns") {
    const Manifest* const kept = staged.plan.overwrites ? nullptr : staged.base;
    places.emplace(staged.work, staged.folder.file(""),
                   kept != nullptr ? kept->blobs : std::span<const BlobEntry>(), blobs,
                   std::min(staged.threads, 4));
    blobs = places->files();
    manifest.trees = join_trees(staged, kept, places->bytes());
  }
  std::vector<Group> groups = group_shards(staged);
  std::vector<size_t> narrow;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].narrow) narrow.push_back(i);
  }
  // Each rewrite holds a few batches in memory.
  constexpr int kMostAtOnce = 6;
  parallel_for(narrow.size(), std::min(staged.threads, kMostAtOnce), [&](size_t i) {
    rewrite(staged, groups[narrow[i]], narrow[i], places ? &*places : nullptr);
  });
  number_shards(staged, groups, manifest);
  list_blobs(staged, blobs, manifest);
  record_inputs(staged, manifest);
  join_rejects(staged, manifest);
  manifest.dataset_hash = compute_dataset_hash(manifest);
  return manifest;
}

void check_room(const DatasetFolder& folder, const Manifest* base, std::string_view format,
                std::span<const std::string> shard_folders) {
  if ((base == nullptr || base->rejected == 0) && io::exists(folder.file(kRejectsFile))) {
    folder.fail_in_the_way(kRejectsFile);
  }
  std::set<std::string_view> own;
  for (size_t i = 0; base != nullptr && i < base->shards.size(); ++i) {
    own.insert(base->shards[i].path);
  }
  for (const std::string& split : shard_folders) {
    if (io::status(folder.file(split)).kind == io::Kind::kFile) folder.fail_in_the_way(split);
    const int64_t next =
        base != nullptr && base->next_numbers.contains(split) ? base->next_numbers.at(split) : 0;
    for (const io::Entry& entry : io::list(folder.file(split))) {
      if (extension_of(entry.name) != format || own.contains(io::join(split, entry.name))) continue;
      const auto number = parse_number<int64_t>(entry.name.substr(0, entry.name.rfind('.')));
      // A number far ahead will hardly be reached, and the commit checks again.
      constexpr int64_t kWithinReach = 50'000;
      if (number && *number >= next && *number < next + kWithinReach) {
        folder.fail_in_the_way(io::join(split, entry.name));
      }
    }
  }
}

}  // namespace shardsmith
