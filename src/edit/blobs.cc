#include "edit/blobs.h"

#include <algorithm>
#include <set>

#include "columns/blobs.h"
#include "columns/cells.h"
#include "dataset/views/views.h"
#include "pack/kind.h"
#include "pack/kinds/cgns/array_stager.h"
#include "simulation/tree_schema.h"

namespace shardsmith {
namespace {

// Visits each cell of these columns that is not null, with its row's number.
void for_each_cell(const Dataset& rows, const std::vector<std::string>& columns,
                   const std::function<void(int64_t, const arrow::ArrayData&, int64_t)>& visit) {
  scan_rows(rows.select_columns(columns), [&](int64_t first, const BatchPtr& batch) {
    for (const DataPtr& column : batch->column_data()) {
      for (int64_t row = 0; row < column->length; ++row) {
        if (is_valid(*column, row)) visit(first + row, *column, row);
      }
    }
  });
}

std::vector<std::string> columns_where(const arrow::Schema& schema,
                                       bool (*test)(const arrow::Field&)) {
  std::vector<std::string> names;
  for (const FieldPtr& field : schema.fields()) {
    if (test(*field)) names.push_back(field->name());
  }
  return names;
}

void release_arrays(const Draft& draft, const std::vector<int64_t>& rows,
                    Transaction& transaction) {
  const std::vector<std::string> columns = columns_where(*draft.schema, holds_arrays);
  if (columns.empty()) return;
  std::set<std::string, std::less<>> unused;
  for_each_cell(draft.rows(false).select(rows), columns,
                [&](int64_t, const arrow::ArrayData& paths, int64_t at) {
                  unused.emplace(bytes_at(paths, at));
                });
  for_each_cell(draft.rows(false), columns,
                [&](int64_t row, const arrow::ArrayData& paths, int64_t at) {
                  const auto found = unused.find(bytes_at(paths, at));
                  if (found != unused.end() && !std::ranges::binary_search(rows, row))
                    unused.erase(found);
                });
  for (const std::string& path : unused) transaction.remove(path);
}

// A minimum or a maximum cannot be taken back, so each remaining array is read, once.
class TreeSurvey {
 public:
  explicit TreeSurvey(const Draft& draft) : draft_(draft) {}

  void add(StoredSample sample, const std::string& split, const std::string& name) {
    std::vector<Moments> moments;
    moments.reserve(sample.nodes.size());
    for (StoredNode& node : sample.nodes) {
      heartbeat();
      if (!node.is_in_file()) {
        node.hash = node.dtype.empty() ? Digest() : hash_array(node.dtype, node.shape, node.data);
        moments.push_back(moments_of(node.dtype, node.data));
        continue;
      }
      const auto [known, is_new] = moments_.try_emplace(node.hash);
      if (is_new) {
        const auto file = files_.open(draft_.folder.file(sample.files.at(node.file)));
        known->second =
            moments_of(node.dtype, std::string_view(*file->read(node.offset, node.bytes)));
        trees_.stored_bytes += node.bytes;
      }
      moments.push_back(known->second);
    }
    trees_.add(sample, moments, split, name);
    trees_.kept_whole += sample.whole ? 1 : 0;
  }

  std::string finish() {
    // A row does not say whether its steps could have been told apart.
    trees_.kept_whole =
        std::min(trees_.kept_whole, TreeSchema::parse(draft_.base.trees).kept_whole);
    return trees_.to_json();
  }

 private:
  const Draft& draft_;
  ArrayFiles files_;
  std::unordered_map<Digest, Moments, DigestHash> moments_;
  TreeSchema trees_;
};

std::string remaining_trees(const Draft& draft, const std::vector<int64_t>& rows) {
  std::vector<std::string> columns = {
      draft.schema->field(find_sample_column(*draft.schema))->name()};
  if (draft.schema->GetFieldIndex("id") >= 0) columns.emplace_back("id");
  TreeSurvey survey(draft);
  scan_rows(draft.rows(false).select_columns(columns), [&](int64_t first, const BatchPtr& batch) {
    const arrow::ArrayData& samples = *batch->column_data()[0];
    for (int64_t at = 0; at < batch->num_rows(); ++at) {
      if (!is_valid(samples, at) || std::ranges::binary_search(rows, first + at)) continue;
      const bool has_id = columns.size() > 1 && is_valid(*batch->column_data()[1], at);
      survey.add(decode_sample(samples, at), draft.base.shards[draft.index.find(first + at)].split,
                 has_id ? id_text(*batch->column_data()[1], at) : "");
    }
  });
  return survey.finish();
}

MovedArrays release_samples(const Draft& draft, const std::vector<int64_t>& rows,
                            Transaction& transaction) {
  const std::vector<std::string> columns = columns_where(*draft.schema, holds_samples);
  if (columns.empty()) return {};
  // From each array that no row may need any more to its file.
  std::unordered_map<Digest, std::string, DigestHash> unused;
  // For those files, the shards that go on using them.
  std::map<std::string, std::set<size_t>> users;
  for_each_cell(draft.rows(false).select(rows), columns,
                [&](int64_t, const arrow::ArrayData& samples, int64_t at) {
                  const StoredSample sample = decode_sample(samples, at);
                  for (const StoredNode& node : sample.nodes) {
                    if (node.is_in_file()) users[unused[node.hash] = sample.files.at(node.file)];
                  }
                });
  for_each_cell(draft.rows(false), columns,
                [&](int64_t row, const arrow::ArrayData& samples, int64_t at) {
                  if (std::ranges::binary_search(rows, row)) return;
                  const StoredSample sample = decode_sample(samples, at);
                  for (const StoredNode& node : sample.nodes) unused.erase(node.hash);
                  for (const std::string& file : sample.files) {
                    if (users.contains(file)) users[file].insert(draft.index.find(row));
                  }
                });
  std::set<std::string> touched;
  for (const auto& [hash, file] : unused) touched.insert(file);

  MovedArrays moved;
  std::set<size_t> shards;
  for (const BlobEntry& blob : draft.base.blobs) {
    if (!touched.contains(blob.path)) continue;
    transaction.remove(blob.path);
    const auto is_wanted = [&](const Digest& hash) { return !unused.contains(hash); };
    const auto kept = keep_arrays(draft.work, blob, is_wanted, draft.folder.file(blob.path));
    if (!kept) continue;
    transaction.add_blob(*kept);
    moved.files[blob.path] = kept->path;
    const std::string staged = draft.work.file(staged_blob_name(kept->path));
    for (const ArrayEntry& array : list_arrays(io::map_file(staged), staged))
      moved.offsets[array.hash] = array.offset;
    shards.merge(users[blob.path]);
  }
  moved.shards.assign(shards.begin(), shards.end());
  transaction.manifest().trees = remaining_trees(draft, rows);
  return moved;
}

}  // namespace

BatchPtr MovedArrays::follow(const BatchPtr& rows) const {
  std::vector<DataPtr> columns = rows->column_data();
  for (int i = 0; i < rows->num_columns() && rows->num_rows() > 0; ++i) {
    if (!holds_samples(*rows->schema()->field(i))) continue;
    columns[i] = with_samples_changed(*columns[i], [&](StoredSample& sample) {
      for (StoredNode& node : sample.nodes) {
        if (node.is_in_file() && files.contains(sample.files.at(node.file)))
          node.offset = offsets.at(node.hash);
      }
      for (std::string& file : sample.files) file = files.contains(file) ? files.at(file) : file;
    });
  }
  return arrow::RecordBatch::Make(rows->schema(), rows->num_rows(), std::move(columns));
}

MovedArrays release_blobs(const Draft& draft, const std::vector<int64_t>& rows,
                          Transaction& transaction) {
  release_arrays(draft, rows, transaction);
  return release_samples(draft, rows, transaction);
}

}  // namespace shardsmith
