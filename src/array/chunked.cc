// Each axis of a selection is cut where chunks end, and within a chunk where blocks do. Every
// combination of such spans is one block to decode and one nest of loops to run over it.

#include "array/chunked.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <utility>

#include "array/gather.h"
#include "base/thread_pool.h"
#include "io/read_ahead.h"

namespace shardsmith {
namespace {

using Axis = Selection::Axis;

// One thread's state.
struct Walker {
  OpenChunk chunk;
  std::vector<std::vector<IndexSpan>> spans;
  Nest nest;

  void trim() {
    for (ScratchBuffer& room : chunk.rooms) room.trim();
    chunk.fetched = nullptr;
    chunk.run_items = 0;
  }
};

class Reading {
 public:
  Reading(const ChunkGrid& grid, const Selection& selection, char* out)
      : grid_(grid), axes_(selection.axes), out_(out + selection.offset), spans_(axes_.size()) {
    for (size_t i = 0; i < axes_.size(); ++i) {
      axes_[i].cut({0, 0, axes_[i].count}, 0, grid.chunks[i], spans_[i]);
      counts_.push_back(std::ssize(spans_[i]));
    }
  }

  int64_t chunk_count() const { return volume(counts_); }

  Shape grid_position(int64_t touched) const {
    Shape position = position_of(touched, counts_);
    for (size_t i = 0; i < position.size(); ++i) position[i] = spans_[i][position[i]].cell;
    return position;
  }

  // Gathers one of several equal shares of the blocks that are touched in a chunk.
  void gather(int64_t touched, const OpenChunk& chunk, int64_t share, int64_t shares,
              Walker& walker, Scratch& scratch) const {
    const size_t rank = axes_.size();
    Shape origin = position_of(touched, counts_);
    Shape counts(rank);
    walker.spans.resize(rank);
    for (size_t i = 0; i < rank; ++i) {
      const IndexSpan& span = spans_[i][origin[i]];
      origin[i] = span.cell * grid_.chunks[i];
      axes_[i].cut(span, origin[i], chunk.blocks[i], walker.spans[i]);
      counts[i] = std::ssize(walker.spans[i]);
    }
    const Layout layout{origin,
                        strides_of(chunk.blocks),
                        strides_of(grid_of(grid_.chunks, chunk.blocks)),
                        volume(chunk.blocks, grid_.item_bytes),
                        share,
                        shares};
    if (chunk.run_items > 0) return gather_block(chunk, layout, Shape(rank), walker, scratch);
    const int64_t blocks = volume(counts);
    const int64_t begin = blocks * share / shares;
    Shape position = position_of(begin, counts);
    for (int64_t left = (blocks * (share + 1) / shares) - begin; left > 0; --left) {
      gather_block(chunk, layout, position, walker, scratch);
      next_position(position, counts);
    }
  }

  void add_chunks(io::MappedReads& reads) const {
    const auto step = static_cast<int64_t>(reads.step());
    for (int64_t touched = 0; touched < chunk_count(); touched += step) {
      reads.add(grid_.start_of(grid_position(touched)));
    }
    if (!grid_.blosc_at) return;
    reads.wait();
    for (int64_t touched = 0; touched < chunk_count(); touched += step) {
      if (const auto chunk = grid_.blosc_at(grid_position(touched))) {
        std::vector<int64_t> blocks = touched_blocks(touched);
        if (step > 1) blocks.resize(1);
        chunk->add_blocks(blocks, volume(grid_.blocks, grid_.item_bytes), grid_.item_bytes, reads);
      }
    }
  }

  // In the order in which gather() shares them out.
  std::vector<int64_t> touched_blocks(int64_t touched) const {
    const Shape position = position_of(touched, counts_);
    const Shape blocks = grid_of(grid_.chunks, grid_.blocks);
    std::vector<int64_t> numbers = {0};
    std::vector<IndexSpan> spans;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const IndexSpan& whole = spans_[i][position[i]];
      axes_[i].cut(whole, whole.cell * grid_.chunks[i], grid_.blocks[i], spans);
      for (const int64_t outer : std::exchange(numbers, {})) {
        for (const IndexSpan& span : spans) numbers.push_back((outer * blocks[i]) + span.cell);
      }
    }
    return numbers;
  }

 private:
  struct Layout {
    const Shape& origin;
    Shape item_strides;
    Shape block_strides;
    int64_t block_bytes;
    int64_t share;
    int64_t shares;
  };

  void gather_block(const OpenChunk& chunk, const Layout& layout, const Shape& position,
                    Walker& walker, Scratch& scratch) const {
    int64_t block = 0;
    int64_t first = 0;
    int64_t last = 0;
    char* to = out_;
    size_t picked = SIZE_MAX;
    walker.nest.clear();
    for (size_t i = 0; i < axes_.size(); ++i) {
      const Axis& axis = axes_[i];
      const IndexSpan& span = walker.spans[i][position[i]];
      const int64_t stride = layout.item_strides[i];
      const int64_t start = layout.origin[i] + (span.cell * chunk.blocks[i]);
      block += span.cell * layout.block_strides[i];
      first += (axis.index(span.first) - start) * stride;
      last += (axis.index(span.first + span.count - 1) - start) * stride;
      if (!axis.picks.empty()) {
        picked = i;
        continue;
      }
      to += axis.to(span.first);
      walker.nest.add({span.count, span.count > 1 ? axis.step * stride : 0, axis.stride});
    }
    const int64_t item_bytes = grid_.item_bytes;
    const auto for_each_start = [&](const auto& gather) {
      if (picked == SIZE_MAX) return gather(first, to);
      const Axis& axis = axes_[picked];
      const IndexSpan& span = walker.spans[picked][position[picked]];
      for (int64_t k = span.first; k < span.first + span.count; ++k) {
        const int64_t further =
            (axis.index(k) - axis.index(span.first)) * layout.item_strides[picked];
        gather(first + further, to + axis.to(k));
      }
    };
    if (chunk.run_items > 0)
      return gather_runs(chunk, layout, {first, last + 1}, walker.nest, scratch, for_each_start);
    BlockView view = chunk.whole;
    if (chunk.blosc) {
      view = chunk.blosc->view(block, layout.block_bytes, item_bytes, {first, last + 1}, scratch);
    } else if (view.planes.empty() && !view.repeated) {
      view.items += block * layout.block_bytes;
    }
    for_each_start([&](int64_t from, char* at) { walker.nest.gather(view, from, item_bytes, at); });
  }

  void gather_runs(const OpenChunk& chunk, const Layout& layout, blosc::Chunk::Wanted wanted,
                   const Nest& nest, Scratch& scratch, const auto& for_each_start) const {
    const int64_t items = chunk.run_items;
    const int64_t first = wanted.begin / items;
    const int64_t runs = divide_up(wanted.end, items) - first;
    for (int64_t k = runs * layout.share / layout.shares;
         k < runs * (layout.share + 1) / layout.shares; ++k) {
      const int64_t begin = (first + k) * items;
      std::optional<BlockView> view;
      const std::function open = [&]() -> const BlockView& {
        if (view) return *view;
        const blosc::Chunk::Wanted within{std::max<int64_t>(wanted.begin - begin, 0),
                                          std::min(wanted.end - begin, items)};
        return view.emplace(chunk.blosc->view(first + k, items * grid_.item_bytes, grid_.item_bytes,
                                              within, scratch));
      };
      for_each_start([&](int64_t from, char* to) {
        nest.gather_run(open, begin, begin + items, from, grid_.item_bytes, to);
      });
    }
  }

  const ChunkGrid& grid_;
  const std::vector<Axis>& axes_;
  char* out_;
  std::vector<std::vector<IndexSpan>> spans_;
  Shape counts_;
};

ObjectPool<Walker>::Loan borrow_walker() {
  static auto* const pool = new ObjectPool<Walker>();
  return ObjectPool<Walker>::Loan(*pool);
}

// A block whose planes several threads decode. The last of them gathers from it.
struct SharedBlock {
  int64_t touched = 0;
  int64_t share = 0;
  int64_t shares = 0;
  Codec codec{};
  std::atomic<int> undecoded = 0;
  ObjectPool<Walker>::Loan walker = borrow_walker();
};

// A few large blocks do not divide evenly among threads, but their planes do. Returns false, having
// read nothing, unless the planes are stored apart and are slow to decode.
bool read_by_planes(const ChunkGrid& grid, const Reading& reading, int threads) {
  struct Job {
    SharedBlock* block;
    std::string_view compressed;
    std::span<char> plane;
  };
  const int64_t items = volume(grid.blocks);
  std::deque<SharedBlock> blocks;
  std::vector<Job> jobs;
  for (int64_t touched = 0; touched < reading.chunk_count(); ++touched) {
    const std::optional<blosc::Chunk> chunk = grid.blosc_at(reading.grid_position(touched));
    if (!chunk || (chunk->codec() != Codec::kZstd && chunk->codec() != Codec::kZlib)) return false;
    const std::vector<int64_t> numbers = reading.touched_blocks(touched);
    for (int64_t share = 0; share < std::ssize(numbers); ++share) {
      SharedBlock& block = blocks.emplace_back(touched, share, std::ssize(numbers), chunk->codec());
      OpenChunk& opened = (*block.walker).chunk;
      // Planes are decoded at once, so each has its own slack.
      char* room = opened.rooms[0].get(grid.item_bytes * (items + kDecodingSlack)).data();
      opened.reset(grid.blocks);
      opened.planes.clear();
      for (const auto& [plane, compressed] :
           chunk->streams(numbers[share], items * grid.item_bytes, grid.item_bytes)) {
        opened.planes.push_back(compressed.empty() ? plane : Plane{room, 0});
        if (compressed.empty()) continue;
        jobs.push_back({&block, compressed, {room, static_cast<size_t>(items)}});
        room += items + kDecodingSlack;
        ++block.undecoded;
      }
      if (opened.planes.empty()) return false;
      opened.whole = {.planes = opened.planes};
      if (block.undecoded > 0) continue;
      jobs.push_back({&block});
      block.undecoded = 1;
    }
  }
  parallel_for(jobs.size(), threads, [&](size_t i) {
    const auto scratch = Scratch::borrow();
    const auto& [block, compressed, plane] = jobs[i];
    if (!plane.empty()) (*scratch).codecs.decode_start(block->codec, compressed, plane, items);
    if (--block->undecoded > 0) return;
    Walker& walker = *block->walker;
    reading.gather(block->touched, walker.chunk, block->share, block->shares, walker, *scratch);
  });
  return true;
}

}  // namespace

void OpenChunk::view_shuffled(std::string_view bytes, int64_t item_bytes) {
  const int64_t items = std::ssize(bytes) / item_bytes;
  planes.resize(item_bytes);
  for (int64_t i = 0; i < item_bytes; ++i) planes[i] = {&bytes[i * items], 0};
  whole = {.planes = planes};
}

void read_chunks(const ChunkGrid& grid, const ChunkOpener& open, const Selection& selection,
                 char* out, int threads) {
  const Reading reading(grid, selection, out);
  const int64_t chunks = reading.chunk_count();
  // A read of more is mostly a scan, which the system's own read-ahead serves.
  constexpr int64_t kMostChunksAhead = 1 << 16;
  if (grid.start_of && chunks <= kMostChunksAhead) {
    io::read_ahead(chunks, [&](io::MappedReads& reads) { reading.add_chunks(reads); });
  }
  int64_t blocks = 1;
  for (size_t i = 0; i < selection.axes.size(); ++i) {
    const Axis& axis = selection.axes[i];
    const int64_t reached =
        (axis.index(axis.count - 1) / grid.blocks[i]) - (axis.index(0) / grid.blocks[i]) + 1;
    blocks *= std::min(reached, axis.count);
  }
  // Calling another thread costs about as much as decoding this much.
  constexpr int64_t kLeastSharedBytes = 96 << 10;
  const int64_t block_bytes = volume(grid.blocks, grid.item_bytes);
  if (blocks < divide_up(kLeastSharedBytes, block_bytes)) threads = 1;
  constexpr int64_t kMostHeldBytes = 16 << 20;
  if (threads > 1 && grid.blosc_at && block_bytes >= kLeastSharedBytes &&
      blocks <= std::min(int64_t{8} * threads, kMostHeldBytes / block_bytes) &&
      read_by_planes(grid, reading, threads)) {
    return;
  }
  const int64_t shares =
      threads > 1 ? divide_up(std::min(int64_t{12} * threads, blocks), chunks) : 1;

  // A chunk that several jobs share is opened by the first of them, and lasts for the read.
  struct Shared {
    std::mutex mutex;
    std::unique_ptr<OpenChunk> chunk;
  };
  std::vector<Shared> shared(shares > 1 ? chunks : 0);
  parallel_for(chunks * shares, threads, [&](size_t job) {
    const auto walker = borrow_walker();
    const auto scratch = Scratch::borrow();
    const int64_t touched = static_cast<int64_t>(job) % chunks;
    const OpenChunk* chunk = &(*walker).chunk;
    if (shares == 1) {
      open(reading.grid_position(touched), (*walker).chunk, *scratch);
    } else {
      const std::scoped_lock lock(shared[touched].mutex);
      if (!shared[touched].chunk) {
        auto opened = std::make_unique<OpenChunk>();
        open(reading.grid_position(touched), *opened, *scratch);
        shared[touched].chunk = std::move(opened);
      }
      chunk = shared[touched].chunk.get();
    }
    reading.gather(touched, *chunk, static_cast<int64_t>(job) / chunks, shares, *walker, *scratch);
  });
}

void open_blosc_chunk(const blosc::Chunk& chunk, const Shape& blocks, int64_t item_bytes,
                      OpenChunk& opened, ScratchBuffer& room, Scratch& scratch) {
  opened.blocks = blocks;
  opened.blosc = chunk;
  if (chunk.has_blocks_of(volume(blocks, item_bytes), item_bytes)) return;
  opened.blosc.reset();
  char* const items = room.get(chunk.size()).data();
  chunk.decode(items, scratch);
  opened.whole = {items};
}

void open_blosc_runs(const blosc::Chunk& chunk, const Shape& extents, int64_t item_bytes,
                     OpenChunk& opened, ScratchBuffer& room, Scratch& scratch) {
  const int64_t block_bytes = chunk.block_bytes();
  const bool has_runs = block_bytes > 0 && block_bytes < chunk.size() &&
                        block_bytes % item_bytes == 0 &&
                        chunk.has_blocks_of(block_bytes, item_bytes);
  opened.run_items = has_runs ? block_bytes / item_bytes : 0;
  if (!has_runs) return open_blosc_chunk(chunk, extents, item_bytes, opened, room, scratch);
  opened.blocks = extents;
  opened.blosc = chunk;
}

void read_frame(const blosc::Frame& frame, const blosc::Geometry& geometry,
                const Selection& selection, char* out, int threads) {
  const Shape grid = grid_of(geometry.shape, geometry.chunks);
  const auto open = [&](const Shape& position, OpenChunk& opened, Scratch& scratch) {
    open_blosc_chunk(frame.chunk(number_of(position, grid)), geometry.blocks, geometry.dtype.bytes,
                     opened, opened.rooms[0], scratch);
  };
  const auto start_of = [&](const Shape& position) {
    return frame.chunk_header(number_of(position, grid));
  };
  const auto blosc_at = [&](const Shape& position) {
    return std::optional(frame.chunk(number_of(position, grid)));
  };
  read_chunks({geometry.chunks, geometry.blocks, geometry.dtype.bytes, start_of, blosc_at}, open,
              selection, out, threads);
}

}  // namespace shardsmith
