#include <algorithm>
#include <utility>

#include "array/chunked.h"
#include "array/hdf5_virtual.h"
#include "array/pieces.h"
#include "array/store.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/dims.h"
#include "formats/hdf5/fetched_chunks.h"
#include "formats/hdf5/names.h"
#include "formats/hdf5/netcdf.h"
#include "io/folder.h"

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
  // A virtual dataset's source has no name, and is as long as it is stored.
  Hdf5Store(hdf5::Object object, std::string name, VirtualSources& sources)
      : dataset_(std::move(object)),
        name_(std::move(name)),
        cells_(dataset_.cells),
        likely_blocks_(cells_),
        cell_bytes_(volume(cells_, dataset_.dtype.bytes)) {
    shape = dataset_.shape;
    if (dataset_.access == Access::kVirtual) {
      mosaic_ = sources.mosaic_of(dataset_, shape);
    } else if (!name_.empty()) {
      padding_ = hdf5::padding_of(dataset_.object, shape, dataset_.dtype);
    }
    if (padding_) shape = padding_->shape;
    chunks = dataset_.chunks;
    dtype = dataset_.dtype;
    if (dataset_.access == Access::kInMemory)
      items_ = {dataset_.values.data(), strides_of(dataset_.shape, dtype.bytes)};
    const bool has_blocks =
        !dataset_.filters.empty() && dataset_.filters[0].id == hdf5::Filter::kBlosc2;
    for (int64_t& extent : likely_blocks_) extent = has_blocks ? divide_up(extent, 4) : extent;
  }

  void read(const Selection& selection, char* out, int threads) const override {
    if (dataset_.access == Access::kVirtual) return read_virtual(selection, out, threads);
    if (!padding_) return read_stored(selection, out, threads);
    const Selection stored = clipped(selection, dataset_.shape);
    if (stored.bytes < selection.bytes)
      copy_selection({padding_->fill.data(), Shape(shape.size())}, dtype.bytes, selection, out,
                     threads);
    if (stored.bytes > 0) read_stored(stored, out, threads);
  }

  void describe(ArrayInfo& info) const override {
    info.format = "hdf5";
    info.name = name_;
    info.stored_bytes = dataset_.stored_bytes();
    for (const hdf5::Filter& filter : dataset_.filters) {
      info.compression += (info.compression.empty() ? "" : ", ") + filter.name;
    }
  }

  Attributes attributes() const override {
    Attributes all = hdf5::read_attributes(dataset_.object);
    // We write the names of axes in both ways.
    if (all.contains(kDimsAttribute)) all.erase(hdf5::kLabelsAttribute);
    return all;
  }

  Dims dims() const override {
    Dims names = hdf5::dims_of(dataset_.object, name_);
    if (names.empty()) return ArrayStore::dims();
    // The axes of an array type have no names.
    names.resize(shape.size());
    return names;
  }

  const Strided* in_memory() const override {
    return dataset_.access == Access::kInMemory && !padding_ ? &items_ : nullptr;
  }

 private:
  void read_virtual(const Selection& selection, char* out, int threads) const {
    Strided fill{dataset_.fill.data(), strides_of(shape, dtype.bytes)};
    const bool is_one_item = std::ssize(dataset_.fill) == dtype.bytes;
    std::fill_n(fill.strides.begin(), is_one_item ? shape.size() : dataset_.rank(), 0);
    copy_selection(fill, dtype.bytes, selection, out, threads);
    mosaic_.read(selection, out, threads);
  }

  void read_stored(const Selection& selection, char* out, int threads) const {
    const bool is_mapped = dataset_.object.file()->bytes().mapped() != nullptr;
    if (dataset_.access == Access::kInMemory) {
      if (is_mapped) read_selection_ahead(items_, dtype.bytes, selection);
      return copy_selection(items_, dtype.bytes, selection, out, threads);
    }
    ChunkGrid grid{cells_, likely_blocks_, dtype.bytes};
    if (dataset_.access == Access::kLibrary) {
      const auto open = [this](const Shape& position, OpenChunk& opened, Scratch&) {
        dataset_.read_cell(position, open_room(opened).data());
      };
      return read_chunks(grid, open, selection, out, threads);
    }
    if (!is_mapped) return read_fetched(grid, selection, out, threads);
    // Of a chunk that has blocks, only some may be wanted.
    if (likely_blocks_ == cells_) {
      grid.start_of = [this](const Shape& position) {
        return mapped_chunk(position).value_or(hdf5::StoredChunk()).bytes;
      };
    }
    const auto open = [this](const Shape& position, OpenChunk& opened, Scratch& scratch) {
      open_chunk(mapped_chunk(position), opened, scratch);
    };
    read_chunks(grid, open, selection, out, threads);
  }

  std::optional<hdf5::StoredChunk> mapped_chunk(const Shape& position) const {
    const std::optional<hdf5::ChunkPlace> place = dataset_.place_of(position);
    return place ? std::optional(dataset_.chunk_at(*place)) : std::nullopt;
  }

  void read_fetched(const ChunkGrid& grid, const Selection& selection, char* out,
                    int threads) const {
    constexpr int64_t kPieceBytes = 64 << 20;
    const int64_t most =
        std::clamp<int64_t>(kPieceBytes / cell_bytes_, std::min(threads, 16), 8192);
    for_each_piece(selection, cells_, most, [&](const Selection& piece, const auto& positions) {
      const hdf5::FetchedChunks fetched(dataset_, positions);
      const auto open = [&](const Shape& position, OpenChunk& opened, Scratch& scratch) {
        open_chunk(fetched.at(position), opened, scratch);
      };
      read_chunks(grid, open, piece, out, threads);
    });
  }

  // Gives the chunk memory for all of its items.
  std::span<char> open_room(OpenChunk& opened) const {
    const std::span<char> items = opened.rooms[0].get(cell_bytes_);
    opened.reset(cells_);
    opened.whole = {items.data()};
    return items;
  }

  void open_chunk(const std::optional<hdf5::StoredChunk>& stored, OpenChunk& opened,
                  Scratch& scratch) const {
    opened.reset(cells_);
    if (stored && dataset_.access == Access::kSlabs) {
      opened.whole = {stored->bytes.data()};
    } else if (stored) {
      undo_filters(*stored, opened, scratch);
    } else if (const std::string& fill = dataset_.fill; std::ssize(fill) == dtype.bytes) {
      opened.whole = {fill.data(), true};
    } else {
      const std::span<char> items = open_room(opened);
      for (size_t at = 0; at < items.size(); at += fill.size()) fill.copy(&items[at], fill.size());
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
      opened.view_shuffled(bytes, dtype.bytes);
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
  std::string name_;
  std::optional<hdf5::Padding> padding_;
  Mosaic mosaic_;
  Strided items_;
  const Shape& cells_;
  Shape likely_blocks_;
  int64_t cell_bytes_;
};

}  // namespace

ArrayStorePtr hdf5_store(const hdf5::FilePtr& file, const std::optional<std::string>& given) {
  std::string name;
  const hdf5::Object object = hdf5::find_array(file, given, name);
  VirtualSources sources([](hdf5::Object source, VirtualSources& all) {
    return std::make_shared<Hdf5Store>(std::move(source), "", all);
  });
  auto store = std::make_unique<Hdf5Store>(object, std::move(name), sources);
  if (file->is_local()) store->holder = object.file()->path();
  store->is_linked =
      object.file() != file && io::canonical(store->holder) != io::canonical(file->path());
  return store;
}

}  // namespace shardsmith
