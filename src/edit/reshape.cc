// The edits that change which files hold what: dropping columns, and compacting.

#include <algorithm>

#include "base/text.h"
#include "columns/blobs.h"
#include "columns/conform.h"
#include "columns/features.h"
#include "dataset/views/views.h"
#include "edit/rewrite.h"
#include "pack/commit.h"
#include "pack/kind.h"

namespace shardsmith {
namespace {

void check_droppable(const Draft& draft, const std::string& name) {
  const Settings& settings = draft.settings;
  if (part_with(draft.base, name) != 0 || std::ranges::count(draft.base.folded, name) > 0) return;
  const std::vector<std::string> identity = settings.kind->identity_columns(settings);
  if (settings.kind->adds(*draft.base.schema, name, settings) ||
      refers_to_blobs(*draft.base.schema->GetAllFieldsByName(name)[0]) ||
      (!identity.empty() && name == identity[0])) {
    fail<UsageError>(
        "'{}' cannot be dropped, since a pack of {} needs it to append. Pack a view without it "
        "into a new dataset.",
        printable(name), settings.kind->name());
  }
}

SchemaPtr without_columns(const SchemaPtr& schema, const std::vector<std::string>& names) {
  arrow::FieldVector fields = schema->fields();
  std::erase_if(
      fields, [&](const FieldPtr& field) { return std::ranges::count(names, field->name()) > 0; });
  if (std::ssize(fields) == schema->num_fields()) return schema;
  return with_metadata_of(arrow::schema(std::move(fields)), *schema);
}

// For each shard that starts a run of its split's shards that fit into one: that run.
std::map<size_t, std::vector<size_t>> plan_runs(const Draft& draft) {
  struct Open {
    size_t first;
    int64_t rows;
    int64_t bytes;
  };
  std::map<std::string, Open> last;
  std::map<size_t, std::vector<size_t>> runs;
  for (size_t i = 0; const ShardEntry& shard : draft.base.shards) {
    int64_t bytes = shard.bytes;
    for (const SideFile& side : shard.sides) bytes += side.bytes;
    Open& open = last.try_emplace(shard.split, Open{i, 0, 0}).first->second;
    if (shard.rows > draft.settings.shard_rows - open.rows ||
        bytes > draft.settings.shard_size - open.bytes) {
      open = {i, 0, 0};
    }
    open.rows += shard.rows;
    open.bytes += bytes;
    runs[open.first].push_back(i++);
  }
  if (draft.base.added.empty())
    std::erase_if(runs, [](const auto& run) { return run.second.size() == 1; });
  return runs;
}

ShardEntry join_shards(const Draft& draft, const std::vector<size_t>& run) {
  PartWriter writer(draft.work, draft.base.format, fmt::format("joined{:06}", run[0]));
  for (const size_t shard : run) {
    for (const BlobEntry& file : files_of({.shards = {draft.base.shards[shard]}}))
      check_undamaged(draft.folder.file(file.path), file.checksum);
    scan_rows(draft.rows_of(shard, false),
              [&](int64_t /*first*/, const BatchPtr& batch) { writer.write(batch); });
  }
  ShardEntry joined = writer.finish().at(0);
  joined.split = draft.base.shards[run[0]].split;
  return joined;
}

}  // namespace

EditSummary drop_columns(const std::string& path, const std::vector<std::string>& names,
                         const EditOptions& options) {
  Edit edit("drop_columns", path, options);
  const Draft& draft = edit.draft();
  draft.rows().select_columns(names);  // Throws for an unknown one.
  for (const std::string& name : names) check_droppable(draft, name);
  if (names.empty()) return edit.unchanged();
  std::vector<SchemaPtr> schemas;
  for (size_t part = 0; part <= draft.base.added.size(); ++part)
    schemas.push_back(without_columns(schema_of_part(draft.base, part), names));
  if (schemas[0]->num_fields() == 0) throw UsageError("the shards must keep a column");

  edit.begin();
  std::vector<ShardEntry> revised = draft.base.shards;
  edit.for_shards(draft.all_shards(), [&](size_t shard) {
    // From the last, so that erasing one moves none that is still to come.
    for (size_t part = schemas.size(); part-- > 0;) {
      std::vector<SideFile>& sides = revised[shard].sides;
      if (schemas[part]->num_fields() == 0) {
        sides.erase(sides.begin() + static_cast<int64_t>(part) - 1);
      } else if (schemas[part] != schema_of_part(draft.base, part)) {
        const auto narrow = [&](int64_t, const BatchPtr& batch) {
          return conform(batch, schemas[part]);
        };
        rewrite_part(draft, shard, part, narrow, revised[shard]);
      }
    }
  });
  Transaction transaction = edit.transaction();
  Manifest& manifest = transaction.manifest();
  manifest.schema = schemas[0];
  for (size_t i = 0; i < manifest.added.size(); ++i) manifest.added[i].schema = schemas[i + 1];
  std::erase_if(manifest.added,
                [](const ColumnGroup& group) { return group.schema->num_fields() == 0; });
  std::erase_if(manifest.folded,
                [&](const std::string& name) { return std::ranges::count(names, name) > 0; });
  return edit.commit(transaction, revised, {.columns = names});
}

EditSummary compact(const std::string& path, const EditOptions& options) {
  Edit edit("compact", path, options);
  const Draft& draft = edit.draft();
  const std::map<size_t, std::vector<size_t>> runs = plan_runs(draft);
  if (runs.empty() && draft.base.added.empty()) return edit.unchanged();

  edit.begin();
  std::vector<size_t> members;
  for (const auto& [first, run] : runs) members.insert(members.end(), run.begin(), run.end());
  std::vector<ShardEntry> revised = draft.base.shards;
  edit.for_shards(members, [&](size_t shard) {
    revised[shard] = runs.contains(shard) ? join_shards(draft, runs.at(shard)) : ShardEntry();
  });
  Transaction transaction = edit.transaction();
  Manifest& manifest = transaction.manifest();
  Change change;
  for (const ColumnGroup& group : std::exchange(manifest.added, {}))
    std::ranges::copy(group.schema->field_names(), std::back_inserter(change.columns));
  std::ranges::copy(change.columns, std::back_inserter(manifest.folded));
  manifest.schema = draft.schema;
  return edit.commit(transaction, revised, std::move(change));
}

}  // namespace shardsmith
