// Each axis of a selection knows its own stride in the result. So a transposed array is read by
// giving the axes to read_chunks in the order in which they are stored.

#include "array/zarr/piece_reader.h"

#include <algorithm>
#include <numeric>

#include "array/chunked.h"

namespace shardsmith {
namespace {

using zarr::Step;

// Blosc cuts a large chunk into blocks, which threads can share.
Shape likely_blocks(Shape chunks, int64_t item_bytes) {
  constexpr int64_t kUsualBlockBytes = 512 << 10;
  for (int64_t& extent : chunks)
    extent = divide_up(extent, divide_up(volume(chunks, item_bytes), kUsualBlockBytes));
  return chunks;
}

class PieceReader {
 public:
  PieceReader(const zarr::Metadata& array, const zarr::ChunkFiles& files, const Selection& piece,
              const std::vector<Shape>& positions)
      : array_(array),
        files_(files),
        piece_(piece),
        positions_(positions),
        found_(files.find(positions)),
        chunks_(zarr::reordered(array.chunks(), array.order)),
        item_bytes_(array.dtype.bytes),
        chunk_bytes_(volume(chunks_, item_bytes_)),
        first_(array.steps.all.empty() ? nullptr : array.steps.all.data()) {}

  void read(char* out, int threads) const {
    if (files_.is_mapped())
      io::read_ahead(positions_.size(), [&](io::MappedReads& reads) { add_chunks(reads); });
    Selection stored{zarr::reordered(piece_.axes, array_.order), piece_.offset, {}, piece_.bytes};
    const Shape blocks = starts_with(Step::kBlosc) ? likely_blocks(chunks_, item_bytes_) : chunks_;
    const auto open = [this](const Shape& position, OpenChunk& opened, Scratch& scratch) {
      const size_t number = number_of_stored(position);
      try {
        open_chunk(number, opened, scratch);
      } catch (const DataError& error) {
        fail<DataError>("its file {} cannot be read: {}", files_.key_of(positions_[number]),
                        error.what());
      }
    };
    read_chunks({chunks_, blocks, item_bytes_}, open, stored, out, threads);
  }

 private:
  bool starts_with(Step::Kind kind) const { return first_ != nullptr && first_->kind == kind; }

  size_t number_of_stored(const Shape& stored) const {
    Shape position(stored.size());
    for (size_t i = 0; i < stored.size(); ++i) position[array_.order[i]] = stored[i];
    return std::ranges::lower_bound(positions_, position) - positions_.begin();
  }

  // From the first item that is wanted of a chunk to the last.
  blosc::Chunk::Wanted wanted_in(size_t number) const {
    int64_t first = 0;
    int64_t last = 0;
    for (const size_t i : array_.order) {
      const Selection::Axis& axis = piece_.axes[i];
      const int64_t extent = array_.chunks()[i];
      const int64_t origin = positions_[number][i] * extent;
      first = (first * extent) + axis.index(axis.count_below(origin)) - origin;
      last = (last * extent) + axis.index(axis.count_below(origin + extent) - 1) - origin;
    }
    return {first, last + 1};
  }

  void add_chunks(io::MappedReads& reads) const {
    const auto for_each_chunk = [&](const auto& add) {
      for (size_t i = 0; i < positions_.size(); i += reads.step()) {
        if (const auto& bytes = found_.chunks[i]) add(*bytes, wanted_in(i));
      }
    };
    // Below this size, a second round of requests costs more than it saves.
    constexpr size_t kLeastDivided = 64 << 10;
    const bool is_blosc = starts_with(Step::kBlosc) && array_.steps.all.size() == 1;
    for_each_chunk([&](std::string_view bytes, blosc::Chunk::Wanted wanted) {
      if (first_ == nullptr) {
        reads.add(bytes, wanted.begin * item_bytes_, (wanted.end - wanted.begin) * item_bytes_);
      } else {
        reads.add(is_blosc && bytes.size() >= kLeastDivided ? bytes.substr(0, 1024) : bytes);
      }
    });
    if (!is_blosc) return;
    reads.wait();
    for_each_chunk([&](std::string_view bytes, blosc::Chunk::Wanted wanted) {
      if (bytes.size() < kLeastDivided) return;
      const blosc::Chunk chunk(bytes);
      const int64_t block = chunk.block_bytes();
      if (block == 0 || chunk.size() != chunk_bytes_) return reads.add(bytes);
      const int64_t first = wanted.begin * item_bytes_ / block;
      std::vector<int64_t> blocks(divide_up(wanted.end * item_bytes_, block) - first);
      std::iota(blocks.begin(), blocks.end(), first);
      chunk.add_blocks(blocks, block, item_bytes_, reads);
    });
  }

  void check_size(int64_t bytes) const {
    if (bytes != chunk_bytes_)
      fail<DataError>("a chunk has {} bytes, and its shape {}", bytes, chunk_bytes_);
  }

  // The first step is left undone if blocks or planes can be gathered from as they are.
  void open_chunk(size_t number, OpenChunk& opened, Scratch& scratch) const {
    opened.blocks = chunks_;
    opened.blosc.reset();
    opened.run_items = 0;
    const std::optional<std::string_view>& stored = found_.chunks[number];
    if (!stored) {
      opened.whole = {array_.fill.data(), true};
      return;
    }
    const bool has_planes =
        starts_with(Step::kShuffle) && first_->width == item_bytes_ && item_bytes_ > 1;
    const bool keeps_first = has_planes || starts_with(Step::kBlosc) || starts_with(Step::kZstd);
    const std::string_view bytes =
        array_.steps.undo(*stored, scratch, opened.rooms, keeps_first ? 1 : 0);
    ScratchBuffer& room = opened.rooms[opened.rooms[0].holds(bytes.data()) ? 1 : 0];
    if (starts_with(Step::kBlosc)) {
      const blosc::Chunk chunk(bytes);
      check_size(chunk.size());
      return open_blosc_runs(chunk, chunks_, item_bytes_, opened, room, scratch);
    }
    if (starts_with(Step::kZstd)) {
      const std::span<char> items = room.get(chunk_bytes_);
      scratch.codecs.decode_start(Codec::kZstd, bytes, items, wanted_in(number).end * item_bytes_);
      opened.whole = {items.data()};
      return;
    }
    check_size(std::ssize(bytes));
    opened.whole = {bytes.data()};
    if (!has_planes) return;
    opened.planes.resize(item_bytes_);
    for (int64_t i = 0; i < item_bytes_; ++i)
      opened.planes[i] = {&bytes[i * (chunk_bytes_ / item_bytes_)], 0};
    opened.whole = {.planes = opened.planes};
  }

  const zarr::Metadata& array_;
  const zarr::ChunkFiles& files_;
  const Selection& piece_;
  const std::vector<Shape>& positions_;
  zarr::ChunkFiles::Found found_;
  /// In the order in which the axes are stored.
  Shape chunks_;
  int64_t item_bytes_;
  int64_t chunk_bytes_;
  const Step* first_;
};

}  // namespace

void read_zarr_piece(const zarr::Metadata& array, const zarr::ChunkFiles& files,
                     const Selection& piece, const std::vector<Shape>& positions, char* out,
                     int threads) {
  PieceReader(array, files, piece, positions).read(out, threads);
}

}  // namespace shardsmith
