#include "array/draft.h"

#include <algorithm>

#include "array/chunked.h"
#include "base/thread_pool.h"

namespace shardsmith {
namespace {

constexpr int64_t kLeastCellBytes = 1 << 20;
constexpr int64_t kMostCellBytes = 16 << 20;
// Small pieces wait in memory, so that a cell's are written and read back together.
constexpr int64_t kSegmentBytes = 512 << 10;
constexpr int64_t kMostRecentBytes = 64 << 20;

// Chunks, joined or cut in such a way that C order visits each cell's chunks together.
Shape cells_for(const Shape& shape, Shape cell, int64_t item_bytes) {
  for (size_t i = 0; i < cell.size(); ++i)
    cell[i] = std::max<int64_t>(std::min(cell[i], shape[i]), 1);
  for (size_t i = cell.size(); i-- > 0;) {
    while (cell[i] < shape[i] && volume(cell, item_bytes) < kLeastCellBytes)
      cell[i] = std::min(2 * cell[i], shape[i]);
  }
  for (int64_t& extent : cell) {
    while (extent > 1 && volume(cell, item_bytes) > kMostCellBytes) extent = divide_up(extent, 2);
  }
  return cell;
}

// The strides of values for each axis of `shape`, which are zero where they repeat.
Shape broadcast_strides(const Shape& values, const Shape& strides, const Shape& shape) {
  Shape result(shape.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == 1) continue;
    const size_t from_end = values.size() - i;
    if (from_end > shape.size() || values[i] != shape[shape.size() - from_end]) {
      fail<UsageError>("values of the shape {} cannot be broadcast to {}", shape_text(values),
                       shape_text(shape));
    }
    result[shape.size() - from_end] = strides[i];
  }
  return result;
}

}  // namespace

DraftStore::DraftStore(const std::string& output, const Array::Description& description,
                       const Shape& best_chunks)
    : attributes_(with_dims(description.attributes, description.dims)) {
  shape = description.shape;
  dtype = parse_dtype(description.dtype);
  dtype_text = dtype.text();
  chunks = cells_for(shape, best_chunks, dtype.bytes);
  grid_ = grid_of(shape, chunks);
  strides_ = strides_of(chunks, dtype.bytes);
  home_ = std::make_unique<CellLog::Home>(dtype.bytes, volume(chunks, dtype.bytes), output);
  cells_.resize(volume(grid_));
}

DraftStore::Assignment DraftStore::prepare(const Key& key, const Strided& values,
                                           const Shape& values_shape) const {
  // With items of one byte, the selection's places count items in C order.
  Selection selection = select(key, shape, 1);
  const Shape strides = broadcast_strides(values_shape, values.strides, selection.shape);
  if (selection.bytes == 0) return {selection, values.data};
  const auto offset_of = [&](int64_t place) {
    int64_t offset = 0;
    for (size_t i = strides.size(); i-- > 0; place /= selection.shape[i])
      offset += place % selection.shape[i] * strides[i];
    return offset;
  };
  selection.offset = offset_of(selection.offset);
  for (Selection::Axis& axis : selection.axes) {
    axis.stride = axis.stride < 0 ? -offset_of(-axis.stride) : offset_of(axis.stride);
    // Where an index is repeated, its last value wins.
    std::ranges::sort(axis.picks, {}, [](auto pick) { return std::pair(pick.index, pick.to); });
    for (Selection::Pick& pick : axis.picks) pick.to = offset_of(pick.to);
  }
  return {std::move(selection), values.data};
}

void DraftStore::assign(const Assignment& assignment, int threads) {
  if (assignment.selection.bytes == 0) return;
  const std::vector<Selection::Axis>& axes = assignment.selection.axes;
  std::vector<std::vector<IndexSpan>> spans(axes.size());
  Shape counts;
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].cut({0, 0, axes[i].count}, 0, chunks[i], spans[i]);
    counts.push_back(std::ssize(spans[i]));
  }
  parallel_for(volume(counts), {threads, Threads::kWhenSlow}, [&](size_t job) {
    const Shape position = position_of(static_cast<int64_t>(job), counts);
    std::vector<IndexSpan> own(axes.size());
    for (size_t i = 0; i < axes.size(); ++i) own[i] = spans[i][position[i]];
    assign_in_cell(assignment, own);
  });
  if (recent_bytes_ > kMostRecentBytes) spill_all(threads);
}

void DraftStore::assign_in_cell(const Assignment& assignment, const std::vector<IndexSpan>& spans) {
  const std::vector<Selection::Axis>& axes = assignment.selection.axes;
  const char* values = assignment.values + assignment.selection.offset;
  int64_t number = 0;
  int64_t offset = 0;
  size_t picked = SIZE_MAX;
  bool is_whole = true;
  std::vector<Loop> loops;
  for (size_t i = 0; i < axes.size(); ++i) {
    const IndexSpan& span = spans[i];
    number = (number * grid_[i]) + span.cell;
    offset -= span.cell * chunks[i] * strides_[i];
    if (!axes[i].picks.empty()) {
      picked = i;
      continue;
    }
    offset += axes[i].index(span.first) * strides_[i];
    values += axes[i].to(span.first);
    loops.push_back({span.count, axes[i].stride, span.count > 1 ? axes[i].step * strides_[i] : 0});
    is_whole = is_whole && span.count == std::min(chunks[i], shape[i] - (span.cell * chunks[i]));
  }
  CellLog& cell = cells_[number];
  if (picked == SIZE_MAX) {
    if (is_whole) {
      recent_bytes_ -= cell.recent_bytes();
      cell.clear(*home_);
    }
    return add_piece(cell, values, loops, offset);
  }
  const Selection::Axis& axis = axes[picked];
  for (int64_t k = spans[picked].first; k < spans[picked].first + spans[picked].count; ++k) {
    heartbeat_at(k);
    add_piece(cell, values + axis.to(k), loops, offset + (axis.index(k) * strides_[picked]));
  }
}

void DraftStore::add_piece(CellLog& cell, const char* values, std::span<const Loop> loops,
                           int64_t offset) {
  const int64_t before = cell.recent_bytes();
  cell.add(*home_, values, loops, offset);
  // Values that were overwritten are dropped once they may be half of the log.
  if (cell.bytes() > (2 * home_->cell_bytes) + kSegmentBytes) {
    const BufferPtr whole = allocate<char>(home_->cell_bytes);
    cell.replay(*home_, whole->mutable_data_as<char>());
    cell.clear(*home_);
    const Loop all{home_->cell_bytes / dtype.bytes, dtype.bytes, dtype.bytes};
    cell.add(*home_, whole->data_as<char>(), {&all, 1}, 0);
  }
  if (cell.recent_bytes() >= kSegmentBytes || recent_bytes_ > 2 * kMostRecentBytes)
    cell.spill(*home_);
  recent_bytes_ += cell.recent_bytes() - before;
}

void DraftStore::spill_all(int threads) {
  std::vector<CellLog*> waiting;
  for (CellLog& cell : cells_) {
    if (cell.recent_bytes() > 0) waiting.push_back(&cell);
  }
  parallel_for(waiting.size(), threads, [&](size_t i) { waiting[i]->spill(*home_); });
  recent_bytes_ = 0;
}

void DraftStore::read(const Selection& selection, char* out, int threads) const {
  const auto open = [&](const Shape& position, OpenChunk& opened, Scratch& /*scratch*/) {
    char* const items = opened.rooms[0].get(home_->cell_bytes).data();
    cells_[number_of(position, grid_)].replay(*home_, items);
    opened.reset(chunks);
    opened.whole = {items};
  };
  read_chunks({chunks, chunks, dtype.bytes}, open, selection, out, threads);
}

}  // namespace shardsmith
