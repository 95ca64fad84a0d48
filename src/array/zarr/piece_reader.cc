// Each axis of a selection knows its own stride in the result. So a transposed array is read by
// giving the axes to read_chunks in the order in which they are stored.

#include "array/zarr/piece_reader.h"

#include <algorithm>

#include "array/chunked.h"
#include "io/read_window.h"

namespace shardsmith {
namespace {

using zarr::Step;

// A Blosc chunk that is no larger is seldom cut into blocks.
constexpr int64_t kLeastBlockBytes = 256 << 10;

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

  void read(char* out, int threads) {
    if (files_.is_mapped())
      io::read_ahead(positions_.size(), [&](io::MappedReads& reads) { ask_for_chunks(reads); });
    Selection stored{zarr::reordered(piece_.axes, array_.order), piece_.offset, {}, piece_.bytes};
    const Shape blocks = starts_with(Step::kBlosc) ? likely_blocks(chunks_, item_bytes_) : chunks_;
    const auto open = [this](const Shape& position, OpenChunk& opened, Scratch& scratch) {
      const size_t number = number_of_stored(position);
      window_.reach(number);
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

  // What reading a chunk will touch, if that can be told from its first bytes.
  std::string_view touched_part(size_t number) const {
    const std::string_view bytes = found_.chunks[number].value_or("");
    const bool is_raw = first_ == nullptr && std::ssize(bytes) == chunk_bytes_;
    const bool is_blosc = starts_with(Step::kBlosc) && array_.steps.all.size() == 1;
    if (!is_raw && (!is_blosc || bytes.empty())) return bytes;
    const auto [begin, end] = wanted_in(number);
    if (is_raw) return bytes.substr(begin * item_bytes_, (end - begin) * item_bytes_);
    return blosc::Chunk(bytes).stored_part(begin * item_bytes_, end * item_bytes_);
  }

  // Small chunks are waited for. Of large ones only the start is, which shows whether they are
  // cold, and the rest arrives while others are decoded.
  void ask_for_chunks(io::MappedReads& reads) {
    constexpr size_t kLeastDivided = 32 << 10;
    const bool needs_headers = starts_with(Step::kBlosc) && chunk_bytes_ > kLeastBlockBytes;
    const auto is_large = [&](size_t i) {
      return found_.chunks[i].value_or("").size() >= kLeastDivided;
    };
    for (size_t i = 0; i < positions_.size(); i += reads.step()) {
      const std::string_view bytes = found_.chunks[i].value_or("");
      if (!is_large(i)) {
        reads.add(bytes);
      } else if (needs_headers || i % 16 == 0) {
        reads.add((first_ == nullptr ? touched_part(i) : bytes).substr(0, 1024));
      }
    }
    reads.wait();
    if (reads.step() > 1 || !io::has_waited_lately()) return;
    const bool may_look = needs_headers || first_ == nullptr;
    for (size_t i = 0; i < positions_.size(); ++i)
      window_.add(!is_large(i) ? "" : may_look ? touched_part(i) : found_.chunks[i].value_or(""));
  }

  void check_size(int64_t bytes) const {
    if (bytes != chunk_bytes_)
      fail<DataError>("a chunk has {} bytes, and its shape {}", bytes, chunk_bytes_);
  }

  // The first step is left undone if blocks or planes can be gathered from as they are.
  void open_chunk(size_t number, OpenChunk& opened, Scratch& scratch) const {
    opened.reset(chunks_);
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
    if (has_planes) return opened.view_shuffled(bytes, item_bytes_);
    opened.whole = {bytes.data()};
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
  io::ReadWindow window_;
};

}  // namespace

void read_zarr_piece(const zarr::Metadata& array, const zarr::ChunkFiles& files,
                     const Selection& piece, const std::vector<Shape>& positions, char* out,
                     int threads) {
  PieceReader(array, files, piece, positions).read(out, threads);
}

}  // namespace shardsmith
