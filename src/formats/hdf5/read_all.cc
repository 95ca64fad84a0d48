#include <algorithm>

#include "formats/hdf5/dataset.h"

namespace shardsmith::hdf5 {
namespace {

std::string_view undo_all(const StoredChunk& stored, std::span<const Filter> filters, int64_t size,
                          Scratch& scratch, std::span<ScratchBuffer, 2> rooms) {
  std::string_view bytes = stored.bytes;
  size_t spare = 1;
  for (size_t i = filters.size(); i-- > 0;) {
    if ((stored.skipped_filters >> i & 1) != 0) continue;
    if (filters[i].id == Filter::kBlosc2) throw DataError("it needs the HDF5 filter Blosc2");
    const std::span<char> room = rooms[spare].get(room_to_undo(i, size));
    bytes = undo(filters[i], bytes, room, scratch);
    if (bytes.data() == room.data()) spare = 1 - spare;
  }
  if (std::ssize(bytes) != size) throw DataError("a chunk is damaged: it has the wrong size");
  return bytes;
}

}  // namespace

BufferPtr Dataset::read_all() const {
  const int64_t size = volume(shape, dtype.bytes);
  if (access == Access::kContiguous) {
    return arrow::SliceBuffer(contents_, values.data() - contents_->data_as<char>(), size);
  }
  // No codec gains this much, so more is damage, or values that were never written.
  constexpr int64_t kMostGain = 1 << 16;
  if (size / kMostGain > contents_->size()) throw DataError("an array is far larger than its file");
  BufferPtr all = allocate<char>(size);
  char* const out = all->mutable_data_as<char>();
  if (size == 0) return all;
  if (access == Access::kLibrary) {
    read_box(Shape(shape.size()), shape, out);
    return all;
  }
  const auto scratch = Scratch::borrow();
  std::array<ScratchBuffer, 2> rooms;
  const Shape grid = grid_of(shape, chunks);
  const Shape to = strides_of(shape, dtype.bytes);
  const Shape from = strides_of(chunks, dtype.bytes);
  const int64_t chunk_bytes = volume(chunks, dtype.bytes);
  const size_t last = shape.size() - 1;
  Shape cell(shape.size());
  Shape origin(shape.size());
  Shape extents(shape.size());
  Shape row(last);
  do {
    for (size_t axis = 0; axis <= last; ++axis) {
      origin[axis] = cell[axis] * chunks[axis];
      extents[axis] = std::min(chunks[axis], shape[axis] - origin[axis]);
    }
    const std::optional<StoredChunk> stored = chunk_at(origin, rooms[0]);
    const std::string_view items =
        stored ? undo_all(*stored, filters, chunk_bytes, *scratch, rooms) : "";
    const int64_t run = extents[last] * dtype.bytes;
    do {
      int64_t source = 0;
      int64_t target = origin[last] * dtype.bytes;
      for (size_t axis = 0; axis < last; ++axis) {
        source += row[axis] * from[axis];
        target += (origin[axis] + row[axis]) * to[axis];
      }
      if (stored) std::memcpy(out + target, &items[source], run);
      for (int64_t at = 0; !stored && at < run; ++at) {
        out[target + at] = fill[(target + at) % fill.size()];
      }
    } while (next_position(row, std::span(extents).first(last)));
  } while (next_position(cell, grid));
  return all;
}

}  // namespace shardsmith::hdf5
