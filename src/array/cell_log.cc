// A piece is a PieceHeader, its loops, and its values. Both the loops and the values end at a whole
// number of items from the start, so that a shuffle finds the values' byte planes.
//
// A segment of the file is a SegmentHeader and a Blosc chunk of pieces. It points to the segment
// before it, so a cell takes the same memory however often it has been spilled.

#include "array/cell_log.h"

#include <cstring>
#include <ranges>
#include <vector>

#include "base/heartbeat.h"
#include "formats/blosc2/chunk_writer.h"

namespace shardsmith {
namespace {

struct PieceHeader {
  int64_t offset;
  int64_t loops;
  int64_t value_bytes;
};

struct SegmentHeader {
  io::ByteRange previous;
  int64_t piece_bytes;
};

int64_t values_start(const PieceHeader& piece, int64_t item_bytes) {
  const auto bytes = static_cast<int64_t>(sizeof piece + (piece.loops * sizeof(Loop)));
  return divide_up(bytes, item_bytes) * item_bytes;
}

void apply_pieces(std::string_view pieces, int64_t item_bytes, char* cell) {
  Nest nest;
  while (!pieces.empty()) {
    PieceHeader piece{};
    std::memcpy(&piece, pieces.data(), sizeof piece);
    nest.clear();
    for (int64_t i = 0; i < piece.loops; ++i) {
      Loop loop;
      std::memcpy(&loop, &pieces[sizeof piece + (i * sizeof loop)], sizeof loop);
      nest.add(loop);
    }
    pieces.remove_prefix(values_start(piece, item_bytes));
    nest.copy(pieces.data(), item_bytes, cell + piece.offset);
    pieces.remove_prefix(piece.value_bytes);
  }
}

struct Segment {
  io::ByteRange range;
  int64_t piece_bytes;
};

// The newest comes first.
std::vector<Segment> segments_from(io::ByteRange range, const io::SpillFile& file) {
  std::vector<Segment> segments;
  for (SegmentHeader header{}; range.length > 0; range = header.previous) {
    file.read(range.offset, {reinterpret_cast<char*>(&header), sizeof header});
    segments.push_back({range, header.piece_bytes});
  }
  return segments;
}

}  // namespace

void CellLog::add(const Home& home, const char* values, std::span<const Loop> loops,
                  int64_t offset) {
  std::vector<Loop> kept;
  std::ranges::copy_if(loops, std::back_inserter(kept), [](Loop loop) { return loop.count > 1; });
  PieceHeader piece{offset, std::ssize(kept), home.item_bytes};
  for (const Loop& loop : kept) piece.value_bytes *= loop.from != 0 ? loop.count : 1;
  Nest packing;
  for (int64_t stride = piece.value_bytes; Loop& loop : kept) {
    if (loop.from == 0) continue;
    stride /= loop.count;
    packing.add({loop.count, loop.from, stride});
    loop.from = stride;
  }
  const size_t start = recent_.size();
  const int64_t skipped = values_start(piece, home.item_bytes);
  recent_.resize(start + skipped + piece.value_bytes);
  std::memcpy(&recent_[start], &piece, sizeof piece);
  std::ranges::copy(std::as_bytes(std::span(kept)),
                    reinterpret_cast<std::byte*>(&recent_[start + sizeof piece]));
  packing.copy(values, home.item_bytes, &recent_[start + skipped]);
}

void CellLog::spill(Home& home) {
  if (recent_.empty()) return;
  constexpr int64_t kBlockBytes = 256 << 10;
  const int64_t items = recent_bytes() / home.item_bytes;
  const int64_t blocks = std::min(divide_up(recent_bytes(), kBlockBytes), items);
  const int64_t block_bytes = divide_up(items, blocks) * home.item_bytes;
  const auto fill = [&](int64_t block, std::span<char> out) {
    const int64_t start = std::min(block * block_bytes, recent_bytes());
    std::ranges::fill(out.subspan(recent_.copy(out.data(), out.size(), start)), 0);
  };
  const BufferPtr chunk =
      blosc::encode_chunk({blocks, block_bytes, home.item_bytes}, {}, fill, *Scratch::borrow());
  const SegmentHeader header{newest_, recent_bytes()};
  recent_.assign(reinterpret_cast<const char*>(&header), sizeof header);
  newest_ = home.file.append(recent_.append(std::string_view(*chunk)));
  spilled_bytes_ += header.piece_bytes;
  std::string().swap(recent_);
}

void CellLog::clear(const Home& home) {
  for (const Segment& segment : segments_from(newest_, home.file)) home.file.release(segment.range);
  std::string().swap(recent_);
  newest_ = {};
  spilled_bytes_ = 0;
}

void CellLog::replay(const Home& home, char* cell) const {
  std::memset(cell, 0, home.cell_bytes);
  const std::vector<Segment> segments = segments_from(newest_, home.file);
  ScratchBuffer stored;
  ScratchBuffer plain;
  for (const Segment& segment : std::views::reverse(segments)) {
    heartbeat();
    const std::span<char> bytes = stored.get(segment.range.length);
    home.file.read(segment.range.offset, bytes);
    const blosc::Chunk chunk(
        std::string_view(bytes.data(), bytes.size()).substr(sizeof(SegmentHeader)));
    char* const pieces = plain.get(chunk.size()).data();
    chunk.decode(pieces, *Scratch::borrow());
    apply_pieces({pieces, static_cast<size_t>(segment.piece_bytes)}, home.item_bytes, cell);
  }
  apply_pieces(recent_, home.item_bytes, cell);
}

}  // namespace shardsmith
