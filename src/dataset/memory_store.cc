#include <arrow/array/array_base.h>
#include <arrow/chunked_array.h>
#include <arrow/table.h>

#include <algorithm>
#include <utility>

#include "base/heartbeat.h"
#include "base/pages.h"
#include "columns/gather.h"
#include "dataset/row_store.h"

namespace shardsmith {
namespace {

class MemoryStore : public RowStore {
 public:
  explicit MemoryStore(std::shared_ptr<arrow::Table> table) : table_(std::move(table)) {
    for (const auto& chunked : table_->columns()) {
      Column column;
      std::vector<int64_t> starts = {0};
      column.chunks.reserve(chunked->num_chunks());
      starts.reserve(chunked->num_chunks() + 1);
      for (const auto& chunk : chunked->chunks()) {
        if (chunk->device_type() != arrow::DeviceAllocationType::kCPU) {
          throw UsageError("the table is not in main memory");
        }
        column.chunks.push_back(chunk->data().get());
        starts.push_back(starts.back() + chunk->length());
      }
      if (starts.back() != size()) throw DataError("the table's columns differ in length");
      const bool as_before = !columns_.empty() && columns_.back().index->starts() == starts;
      column.index =
          as_before ? columns_.back().index : std::make_shared<RowIndex>(std::move(starts));
      columns_.push_back(std::move(column));
    }
  }

  const SchemaPtr& schema() const final { return table_->schema(); }
  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t /*limit*/) const final {
    int64_t bytes = 0;
    for (const int number : columns) {
      const Column& column = columns_[number];
      for (const auto [chunk, start, length] : column.index->split(ranges))
        bytes += gathered_bytes({column.chunks[chunk], start, length});
    }
    return bytes;
  }
  int64_t size() const final { return table_->num_rows(); }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& /*context*/) const final {
    std::vector<Chunks> result;
    std::vector<RowIndex::Piece> pieces;
    std::vector<Run> runs;
    const RowIndex* searched = nullptr;
    for (const int number : columns) {
      if (ranges.size() > 1) heartbeat();
      const Column& column = columns_[number];
      if (std::exchange(searched, column.index.get()) != column.index.get()) {
        pieces = searched->split(ranges);
      }
      runs.resize(pieces.size());
      for (size_t i = 0; i < pieces.size(); ++i) {
        constexpr size_t kAhead = 32;
        if (i + kAhead < pieces.size()) {
          __builtin_prefetch(static_cast<const void*>(&column.chunks[pieces[i + kAhead].part]), 0,
                             2);
        }
        runs[i] = {column.chunks[pieces[i].part], pieces[i].start, pieces[i].length};
      }
      result.push_back(gather_chunks(schema()->field(number)->type(), runs));
    }
    return result;
  }

  Run run_in_memory(int64_t row, int number) const final {
    const Column& column = columns_[number];
    const size_t chunk = column.index->find(row);
    return {column.chunks[chunk], row - column.index->start(chunk),
            column.index->start(chunk + 1) - row};
  }

  bool has_list_offsets() const final { return true; }

  void list_lengths(std::span<const RowRange> ranges, int number,
                    std::vector<int32_t>& lengths) const final {
    const Column& column = columns_[number];
    for (const auto [chunk, start, length] : column.index->split(ranges))
      append_list_lengths({column.chunks[chunk], start, length}, lengths);
  }

  void read_list_parts(std::span<const ListPart> parts, int number, const ReadContext& /*context*/,
                       const PartVisitor& take) const final {
    const Column& column = columns_[number];
    for (size_t i = 0; i < parts.size(); ++i) {
      ListPart part = parts[i];
      const size_t chunk = column.index->find(part.row);
      part.row -= column.index->start(chunk);
      const Integers values = part_in_place(*column.chunks[chunk], part);
      if (values.bytes != nullptr) take(i, values);
    }
  }

 private:
  struct Column {
    std::vector<const arrow::ArrayData*, PageAllocator<const arrow::ArrayData*>> chunks;
    /// Shared by neighbours that are chunked alike.
    std::shared_ptr<const RowIndex> index;
  };

  std::shared_ptr<arrow::Table> table_;
  std::vector<Column> columns_;
};

}  // namespace

StorePtr memory_store(std::shared_ptr<arrow::Table> table) {
  return std::make_shared<MemoryStore>(std::move(table));
}

}  // namespace shardsmith
