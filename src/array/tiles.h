#pragma once

// The source is read a tile at a time. A tile is whole chunks of ours that cover a chunk of the
// source, so that none of those is decoded many times over. An array in memory is one tile.

#include <functional>
#include <span>
#include <string_view>

#include "array/store.h"
#include "formats/blosc2/chunk_writer.h"
#include "formats/blosc2/frame.h"

namespace shardsmith {

/// A box of the array, in memory.
struct Tile {
  /// Fills a block of these extents with the items from `begin` to before `end`, and the rest of it
  /// with the item `padding`.
  void copy_box(const Shape& begin, const Shape& end, const Shape& block, std::string_view padding,
                std::span<char> out) const;
  /// As a Blosc2 chunk of the geometry's blocks.
  BufferPtr encode_box(const Shape& origin, const Shape& box, const blosc::Geometry& geometry,
                       const blosc::Compression& compression) const;

  Shape start;
  ArrayStore::Strided items;
  BufferPtr buffer;
};

/// The layout's compression. If it names no codec: LZ4, the quicker to read, unless zstd makes some
/// sample blocks much smaller.
blosc::Compression choose_compression(const ArrayStore& source, const blosc::Geometry& geometry,
                                      const ArrayLayout& layout);

/// Encodes every chunk, on several threads and in bounded memory. It calls write(number, chunk) for
/// each that is not null, on this thread, in an order that does not depend on the threads.
void encode_in_order(const ArrayStore& source, const blosc::Geometry& geometry,
                     const WriteArrayOptions& options,
                     const std::function<BufferPtr(const Tile&, const Shape& origin)>& encode,
                     const std::function<void(int64_t, std::string_view)>& write);

}  // namespace shardsmith
