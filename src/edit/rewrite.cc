#include "edit/rewrite.h"

#include <arrow/table.h>

#include <algorithm>

#include "base/text.h"
#include "columns/conform.h"
#include "columns/type_names.h"
#include "columns/widen.h"
#include "dataset/staged_column.h"
#include "dataset/views/views.h"
#include "pack/commit.h"

namespace shardsmith {
namespace {

// An Arrow file keeps its batches, and those in a map are not copied first.
void scan_batches(const Dataset& rows, const std::string& path,
                  const std::function<void(int64_t, const BatchPtr&)>& visit) {
  const std::unique_ptr<ShardFile> file = open_shard_file(io::FileBytes(path));
  const RowIndex& groups = file->groups();
  if (groups.rows() != rows.size()) fail<DataError>("{} does not have the rows listed", path);
  const bool is_as_listed = identical(*file->schema(), *rows.schema());
  for (size_t group = 0; group + 1 < groups.starts().size(); ++group) {
    heartbeat();
    const int64_t begin = groups.start(group);
    const int64_t end = groups.start(group + 1);
    const std::vector<DataPtr>* const columns = is_as_listed ? file->in_place(group) : nullptr;
    const BatchPtr batch = columns != nullptr
                               ? arrow::RecordBatch::Make(rows.schema(), end - begin, *columns)
                               : as_batch(rows.slice(begin, end));
    check(batch->Validate(), path);
    visit(begin, batch);
  }
}

DataPtr merged_column(const DataPtr& own, std::span<const int64_t> rows,
                      const arrow::ChunkedArray& values, const arrow::Field& field) {
  Chunks chunks;
  try {
    for (const auto& chunk : values.chunks())
      chunks.push_back(conform(chunk->data(), field.type()));
    if (!field.nullable() && values.null_count() > 0) throw DataError("it allows no nulls");
  } catch (const DataError& error) {
    fail<DataError>("the column '{}' is {}, and cannot hold a new value: {}",
                    printable(field.name()), type_name(*field.type()), error.what());
  }
  StagedColumn given;
  given.add(chunks);
  std::vector<Run> runs;
  int64_t done = 0;
  for (int64_t next = 0; const int64_t row : rows) {
    append_run(runs, {own.get(), done, row - done});
    given.locate(next++, 1, runs);
    done = row + 1;
  }
  append_run(runs, {own.get(), done, own->length - done});
  return gather(field.type(), runs);
}

}  // namespace

const SchemaPtr& schema_of_part(const Manifest& manifest, size_t part) {
  return part == 0 ? manifest.schema : manifest.added.at(part - 1).schema;
}

std::optional<size_t> part_with(const Manifest& manifest, const std::string& column) {
  for (size_t part = 0; part <= manifest.added.size(); ++part) {
    if (!schema_of_part(manifest, part)->GetAllFieldIndices(column).empty()) return part;
  }
  return std::nullopt;
}

void rewrite_part(const Draft& draft, size_t shard, size_t part, const BatchEdit& edit,
                  ShardEntry& entry) {
  const Manifest& base = draft.base;
  ShardEntry old = base.shards[shard];
  if (const std::vector<SideFile> sides = std::exchange(old.sides, {}); part > 0) {
    const SideFile& side = sides[part - 1];
    old = {side.path, old.split, old.rows, side.bytes, side.checksum};
  }
  const std::string path = draft.folder.file(old.path);
  const Manifest columns{.format = base.format, .schema = schema_of_part(base, part)};
  const Dataset rows = rows_of_shards(draft.folder, columns, {old}, false);

  PartWriter writer(draft.work, base.format, fmt::format("part{}-{:06}", part, shard));
  const bool keeps_batches = base.format == "arrow";
  const auto write = [&](int64_t first, const BatchPtr& batch) {
    writer.write(edit(first, batch), keeps_batches);
  };
  // The check comes first, so that its error is the one to be reported.
  parallel_for(2, 0, [&](size_t job) {
    if (job == 0) return check_undamaged(path, old.checksum);
    keeps_batches ? scan_batches(rows, path, write) : scan_rows(rows, write);
  });
  const ShardEntry staged = writer.finish().at(0);
  if (staged.checksum == old.checksum) return;
  if (part > 0) {
    entry.sides[part - 1] = {staged.path, staged.bytes, staged.checksum, writer.filled()};
  } else {
    entry = {staged.path,     entry.split,   staged.rows, staged.bytes,
             staged.checksum, staged.tokens, entry.sides};
  }
}

BatchPtr without_rows(const BatchPtr& batch, std::span<const int64_t> rows, int64_t first) {
  std::vector<BatchSlice> kept;
  int64_t done = 0;
  for (auto row = std::ranges::lower_bound(rows, first);
       row != rows.end() && *row < first + batch->num_rows(); ++row) {
    if (*row - first > done) kept.push_back({batch, done, *row - first - done});
    done = *row - first + 1;
  }
  if (done == 0) return batch;
  kept.push_back({batch, done, batch->num_rows() - done});
  return concatenate(batch->schema(), kept);
}

BatchPtr with_values(const BatchPtr& batch, std::span<const int64_t> rows,
                     const arrow::Table& values) {
  std::vector<DataPtr> columns = batch->column_data();
  for (int i = 0; i < batch->num_columns(); ++i) {
    const arrow::Field& field = *batch->schema()->field(i);
    if (const auto given = values.GetColumnByName(field.name()))
      columns[i] = merged_column(columns[i], rows, *given, field);
  }
  return arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), std::move(columns));
}

BatchPtr as_batch(const std::shared_ptr<arrow::Table>& table) {
  std::vector<BatchSlice> slices;
  arrow::TableBatchReader batches(table);
  while (const BatchPtr batch = unwrap(batches.Next()))
    slices.push_back({batch, 0, batch->num_rows()});
  return concatenate(table->schema(), slices);
}

}  // namespace shardsmith
