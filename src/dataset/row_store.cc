#include "dataset/row_store.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "columns/gather.h"

namespace shardsmith {
namespace {

// Which of the stretches that begin at `starts` holds the row. Empty stretches hold none.
size_t stretch_of(const std::vector<int64_t>& starts, int64_t row) {
  return std::ranges::upper_bound(starts, row) - starts.begin() - 1;
}

}  // namespace

// Finds where ranges lie, holding their shards open, and copies the rows out whenever enough shards
// are held, and at the end.
class RowStore::Reading {
 public:
  Reading(const RowStore& store, std::span<const int> columns)
      : store_(store), columns_(columns), result_(columns.size()) {}

  void add(RowRange range) {
    while (range.begin < range.end) {
      const size_t shard = stretch_of(store_.starts_, range.begin);
      const IpcFile& file = hold(shard);
      const int64_t row = range.begin - store_.starts_[shard];
      const size_t batch = stretch_of(file.starts(), row);
      const int64_t count = std::min(range.end - range.begin, file.starts()[batch + 1] - row);
      pieces_.push_back(
          {&file, &file.batch(batch)->column_data(), row - file.starts()[batch], count});
      range.begin += count;
    }
  }

  std::vector<std::vector<DataPtr>> finish() {
    copy_out();
    return std::move(result_);
  }

 private:
  struct Piece {
    const IpcFile* file;
    const std::vector<DataPtr>* columns;
    int64_t start;
    int64_t length;
  };

  const IpcFile& hold(size_t shard) {
    if (const auto held = held_.find(shard); held != held_.end()) return *held->second;
    if (held_.size() == kMostOpenShards / 16) copy_out();
    return *(held_[shard] = store_.open_.get(shard, [&] { return store_.open_shard(shard); }));
  }

  void copy_out() {
    std::vector<Run> runs(pieces_.size());
    for (size_t i = 0; i < columns_.size(); ++i) {
      std::ranges::transform(pieces_, runs.begin(), [&](const Piece& piece) {
        return Run{(*piece.columns)[columns_[i]].get(), piece.start, piece.length};
      });
      const arrow::Field& field = *store_.schema()->field(columns_[i]);
      try {
        for (DataPtr& chunk : gather_chunks(field.type(), runs))
          result_[i].push_back(std::move(chunk));
      } catch (const DataError&) {
        blame(field, runs);
        throw;
      }
    }
    pieces_.clear();
    held_.clear();
  }

  void blame(const arrow::Field& field, std::span<const Run> runs) const {
    for (size_t i = 0; i < runs.size(); ++i) {
      try {
        gather_chunks(field.type(), runs.subspan(i, 1));
      } catch (const DataError& error) {
        fail<DataError>("{} is damaged: in column '{}', {}", pieces_[i].file->name(), field.name(),
                        error.what());
      }
    }
  }

  const RowStore& store_;
  std::span<const int> columns_;
  std::unordered_map<size_t, OpenShards::File> held_;
  std::vector<Piece> pieces_;
  std::vector<std::vector<DataPtr>> result_;
};

RowStore::RowStore(DatasetFolder folder, Manifest manifest, const std::string& split)
    : folder_(std::move(folder)), manifest_(std::move(manifest)) {
  std::erase_if(manifest_.shards, [&](const ShardEntry& shard) { return shard.split != split; });
  for (const ShardEntry& shard : manifest_.shards) starts_.push_back(starts_.back() + shard.rows);
}

OpenShards::File RowStore::open_shard(size_t shard) const {
  const ShardEntry& entry = manifest_.shards[shard];
  const std::string name = io::join(folder_.name(), entry.path);
  BufferPtr contents;
  try {
    contents = folder_.with_shard(manifest_, entry.path, io::map_file);
  } catch (const NotFoundError&) {
    fail<NotFoundError>(
        "{} is missing. If the dataset was overwritten after it was opened, open it again.", name);
  }
  if (contents->size() != entry.bytes) {
    fail<DataError>("{} is damaged: it has {} bytes, not {}", name, contents->size(), entry.bytes);
  }
  auto file = std::make_shared<const IpcFile>(std::move(contents), name);
  if (file->starts().back() != entry.rows || !file->schema()->Equals(*schema())) {
    fail<DataError>("{} is damaged: its rows or columns differ from the manifest's", name);
  }
  return file;
}

std::vector<std::vector<DataPtr>> RowStore::read(std::span<const RowRange> ranges,
                                                 std::span<const int> columns) const {
  Reading reading(*this, columns);
  for (const RowRange& range : ranges) reading.add(range);
  return reading.finish();
}

}  // namespace shardsmith
