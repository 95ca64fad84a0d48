#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "array/selection.h"
#include "formats/blosc2/chunk.h"
#include "formats/blosc2/frame.h"

namespace shardsmith {

/// A chunk that is ready to give its blocks, on any thread. They lie in C order, each of full size.
struct OpenChunk {
  /// Makes it a chunk of one block, whose items the caller then puts in `whole`.
  void reset(const Shape& extents) {
    blocks = extents;
    blosc.reset();
    run_items = 0;
  }
  /// Makes `whole` the byte planes of shuffled items.
  void view_shuffled(std::string_view bytes, int64_t item_bytes);

  Shape blocks;
  /// It is decoded a block at a time.
  std::optional<blosc::Chunk> blosc;
  /// If it is positive, `blocks` is the whole chunk, and Blosc's blocks are runs of this many
  /// items, whatever the shape.
  int64_t run_items = 0;
  /// Or else its items are all here, in the file or in `rooms`, unless they are in `planes`.
  BlockView whole;
  std::vector<Plane> planes;
  std::array<ScratchBuffer, 2> rooms;
  /// Its bytes, if they had to be fetched.
  BufferPtr fetched;
};

/// Opens the chunk at a position of the grid. What is in the OpenChunk from before may be reused.
using ChunkOpener = std::function<void(const Shape& position, OpenChunk&, Scratch&)>;

struct ChunkGrid {
  const Shape& chunks;
  /// What they are likely to be, which only guides how work is shared.
  const Shape& blocks;
  int64_t item_bytes;
  /// For chunks in a memory map, so that they can be read ahead: the bytes that opening one starts
  /// with.
  std::function<std::string_view(const Shape& position)> start_of;
  /// If those are only the header of a Blosc chunk with such blocks: the chunk.
  std::function<std::optional<blosc::Chunk>(const Shape& position)> blosc_at;
};

/// Gathers a selection from just the blocks that it touches.
void read_chunks(const ChunkGrid& grid, const ChunkOpener& open, const Selection& selection,
                 char* out, int threads);

/// Opens a Blosc chunk that holds blocks of this shape.
void open_blosc_chunk(const blosc::Chunk& chunk, const Shape& blocks, int64_t item_bytes,
                      OpenChunk& opened, ScratchBuffer& room, Scratch& scratch);

/// Opens a Blosc chunk whose items are in C order, whatever the size of its blocks.
void open_blosc_runs(const blosc::Chunk& chunk, const Shape& extents, int64_t item_bytes,
                     OpenChunk& opened, ScratchBuffer& room, Scratch& scratch);

/// For a frame that is an array.
void read_frame(const blosc::Frame& frame, const blosc::Geometry& geometry,
                const Selection& selection, char* out, int threads);

}  // namespace shardsmith
