#include <algorithm>
#include <utility>

#include "array/chunked.h"
#include "array/store.h"
#include "formats/hdf5/dataset.h"

namespace shardsmith {
namespace {

using Access = hdf5::Dataset::Access;

[[noreturn]] void wrong_size() {
  throw DataError("a chunk is damaged: it does not have the size of its shape");
}

// Returns how many bytes the frame holds.
int64_t decode_frame(const blosc::Frame& frame, std::span<char> room, Scratch& scratch) {
  if (const std::optional<blosc::Geometry>& geometry = frame.geometry()) {
    const Selection all = select({}, geometry->shape, geometry->dtype.bytes);
    if (all.bytes > std::ssize(room) || all.bytes == 0) wrong_size();
    read_frame(frame, *geometry, all, room.data(), 1);
    return all.bytes;
  }
  int64_t size = 0;
  for (int64_t number = 0; number < frame.chunk_count(); ++number) {
    const blosc::Chunk chunk = frame.chunk(number);
    if (chunk.size() > std::ssize(room) - size) wrong_size();
    chunk.decode(room.data() + size, scratch);
    size += chunk.size();
  }
  return size;
}

class Hdf5Store : public ArrayStore {
 public:
  Hdf5Store(const std::string& file, BufferPtr contents, const std::optional<std::string>& name)
      : dataset_(file, std::move(contents), name) {
    shape = dataset_.padding.empty() ? dataset_.shape : dataset_.padded_shape;
    holder = dataset_.holder;
    is_linked = dataset_.is_linked;
    cells_ = chunks = dataset_.chunks;
    dtype = dataset_.dtype;
    if (dataset_.access == Access::kContiguous)
      items_ = {dataset_.values.data(), strides_of(dataset_.shape, dtype.bytes)};
    if (chunks.empty()) cells_ = dataset_.slab();
    cell_bytes_ = volume(cells_, dtype.bytes);
    likely_blocks_ = cells_;
    const bool has_blocks =
        !dataset_.filters.empty() && dataset_.filters[0].id == hdf5::Filter::kBlosc2;
    for (int64_t& extent : likely_blocks_) extent = has_blocks ? divide_up(extent, 4) : extent;
  }

  void read(const Selection& selection, char* out, int threads) const override {
    if (dataset_.padding.empty()) return read_stored(selection, out, threads);
    const Selection stored = clipped(selection, dataset_.shape);
    for (int64_t at = 0; stored.bytes < selection.bytes && at < selection.bytes; at += dtype.bytes)
      dataset_.padding.copy(out + at, dtype.bytes);
    if (stored.bytes > 0) read_stored(stored, out, threads);
  }

  void describe(ArrayInfo& info) const override {
    info.format = "hdf5";
    info.name = dataset_.name;
    info.stored_bytes = dataset_.stored_bytes();
    for (const hdf5::Filter& filter : dataset_.filters) {
      info.compression += (info.compression.empty() ? "" : ", ") + filter.name;
    }
  }

  Attributes attributes() const override { return dataset_.attributes; }
  const Strided* in_memory() const override {
    return dataset_.access == Access::kContiguous && dataset_.padding.empty() ? &items_ : nullptr;
  }

 private:
  void read_stored(const Selection& selection, char* out, int threads) const {
    if (dataset_.access == Access::kContiguous) {
      read_selection_ahead(items_, dtype.bytes, selection);
      return copy_selection(items_, dtype.bytes, selection, out, threads);
    }
    const auto open = [this](const Shape& position, OpenChunk& opened, Scratch& scratch) {
      open_chunk(origin_of(position), opened, scratch);
    };
    ChunkGrid grid{cells_, likely_blocks_, dtype.bytes};
    // Of a chunk that has blocks, only some may be wanted.
    if (dataset_.access == Access::kChunks && likely_blocks_ == cells_) {
      grid.start_of = [this](const Shape& at) { return dataset_.mapped_chunk(origin_of(at)); };
    }
    read_chunks(grid, open, selection, out, threads);
  }

  Shape origin_of(Shape position) const {
    std::ranges::transform(position, cells_, position.begin(), std::multiplies());
    return position;
  }

  void open_chunk(const Shape& origin, OpenChunk& opened, Scratch& scratch) const {
    opened.blocks = cells_;
    opened.blosc.reset();
    if (dataset_.access == Access::kLibrary) {
      char* const items = opened.rooms[0].get(cell_bytes_).data();
      dataset_.read_box(origin, cells_, items);
      opened.whole = {items};
    } else if (const auto stored = dataset_.chunk_at(origin, opened.rooms[0])) {
      undo_filters(*stored, opened, scratch);
    } else if (const std::string& fill = dataset_.fill; std::ssize(fill) == dtype.bytes) {
      opened.whole = {fill.data(), true};
    } else {
      const std::span<char> items = opened.rooms[0].get(cell_bytes_);
      for (size_t at = 0; at < items.size(); at += fill.size()) fill.copy(&items[at], fill.size());
      opened.whole = {items.data()};
    }
  }

  // The last step is left undone if blocks or planes can be gathered from as they are.
  void undo_filters(const hdf5::StoredChunk& stored, OpenChunk& opened, Scratch& scratch) const {
    std::string_view bytes = stored.bytes;
    size_t spare = 1;
    for (size_t i = dataset_.filters.size(); i-- > 0;) {
      const hdf5::Filter& filter = dataset_.filters[i];
      if ((stored.skipped_filters >> i & 1) != 0) continue;
      if (i == 0 && open_in_place(filter, bytes, opened, opened.rooms[spare], scratch)) return;
      const std::span<char> room = opened.rooms[spare].get(hdf5::room_to_undo(i, cell_bytes_));
      bytes = filter.id == hdf5::Filter::kBlosc2
                  ? std::string_view(room.data(), decode_frame(blosc::Frame(bytes), room, scratch))
                  : hdf5::undo(filter, bytes, room, scratch);
      if (bytes.data() == room.data()) spare = 1 - spare;
    }
    if (std::ssize(bytes) != cell_bytes_) wrong_size();
    opened.whole = {bytes.data()};
  }

  bool open_in_place(const hdf5::Filter& filter, std::string_view bytes, OpenChunk& opened,
                     ScratchBuffer& room, Scratch& scratch) const {
    if (filter.id == hdf5::Filter::kShuffle && filter.shuffled_bytes() == dtype.bytes &&
        dtype.bytes > 1) {
      if (std::ssize(bytes) != cell_bytes_) wrong_size();
      opened.planes.resize(dtype.bytes);
      for (int64_t i = 0; i < dtype.bytes; ++i)
        opened.planes[i] = {&bytes[i * (cell_bytes_ / dtype.bytes)], 0};
      opened.whole = {.planes = opened.planes};
      return true;
    }
    if (filter.id != hdf5::Filter::kBlosc2) return false;
    const blosc::Frame frame(bytes);
    if (frame.chunk_count() != 1) return false;
    const blosc::Chunk chunk = frame.chunk(0);
    const std::optional<blosc::Geometry>& inner = frame.geometry();
    if (inner && inner->shape == cells_ && inner->chunks == cells_ &&
        inner->dtype.bytes == dtype.bytes) {
      open_blosc_chunk(chunk, inner->blocks, dtype.bytes, opened, room, scratch);
      return true;
    }
    const int64_t block_bytes = chunk.block_bytes();
    if (inner || cells_.size() != 1 || chunk.size() != cell_bytes_ || block_bytes == 0 ||
        block_bytes % dtype.bytes != 0) {
      return false;
    }
    open_blosc_chunk(chunk, {block_bytes / dtype.bytes}, dtype.bytes, opened, room, scratch);
    return true;
  }

  hdf5::Dataset dataset_;
  Strided items_;
  /// What is read at once: a chunk, or a slab of a dataset that has none.
  Shape cells_;
  Shape likely_blocks_;
  int64_t cell_bytes_;
};

}  // namespace

ArrayStorePtr hdf5_store(const std::string& path, BufferPtr contents,
                         const std::optional<std::string>& name) {
  return std::make_unique<Hdf5Store>(path, std::move(contents), name);
}

}  // namespace shardsmith
