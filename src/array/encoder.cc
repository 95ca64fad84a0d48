// The source is read a tile at a time. A tile is whole chunks of ours that cover a chunk of the
// source, so that none of those is decoded many times over. An array in memory is one tile.

#include "array/encoder.h"

#include <algorithm>
#include <cstring>

#include "array/gather.h"
#include "base/ordered_queue.h"

namespace shardsmith {
namespace {

constexpr int64_t kLeastTileBytes = 32 << 20;
constexpr int64_t kMostTileBytes = 512 << 20;

// A box of the array, in memory.
struct Tile {
  Shape start;
  Shape extents;
  ArrayStore::Strided items;
  BufferPtr buffer;
};

Tile read_tile(const ArrayStore& source, Shape start, Shape extents, int threads) {
  for (size_t i = 0; i < start.size(); ++i)
    extents[i] = std::min(extents[i], source.shape[i] - start[i]);
  if (const ArrayStore::Strided* items = source.in_memory())
    return {Shape(start.size()), source.shape, *items};
  const BufferPtr buffer = allocate<char>(volume(extents, source.dtype.bytes));
  source.read_key(box_key(start, extents), buffer->mutable_span_as<char>(), threads);
  return {
      start, extents, {buffer->data_as<char>(), strides_of(extents, source.dtype.bytes)}, buffer};
}

// In chunks.
Shape tile_extents(const ArrayStore& source, const blosc::Geometry& geometry, const Shape& grid) {
  if (source.in_memory() != nullptr) return grid;
  Shape tile(grid.size(), 1);
  for (size_t i = 0; i < source.chunks.size(); ++i) {
    tile[i] = std::clamp<int64_t>(divide_up(source.chunks[i], geometry.chunks[i]), 1, grid[i]);
  }
  const auto bytes = [&] { return volume(tile, volume(geometry.chunks, geometry.dtype.bytes)); };
  for (size_t i = tile.size(); i-- > 0;) {
    while (tile[i] < grid[i] && bytes() < kLeastTileBytes) tile[i] = std::min(2 * tile[i], grid[i]);
  }
  while (bytes() > kMostTileBytes && volume(tile) > 1) {
    int64_t& longest = *std::ranges::max_element(tile);
    longest = divide_up(longest, 2);
  }
  return tile;
}

BufferPtr encode_from(const Tile& tile, const Shape& origin, const Shape& extents,
                      const blosc::Geometry& geometry, const blosc::Compression& compression) {
  const int64_t item_bytes = geometry.dtype.bytes;
  const Shape blocks = grid_of(extents, geometry.blocks);
  const Shape strides = strides_of(geometry.blocks, item_bytes);
  Nest nest;
  const auto fill = [&](int64_t block, std::span<char> out) {
    const Shape position = position_of(block, blocks);
    int64_t from = 0;
    int64_t bytes = item_bytes;
    nest.clear();
    for (size_t i = 0; i < position.size(); ++i) {
      const int64_t start = origin[i] + (position[i] * geometry.blocks[i]);
      const int64_t end =
          std::min({start + geometry.blocks[i], origin[i] + extents[i], geometry.shape[i]});
      bytes *= std::max<int64_t>(end - start, 0);
      if (bytes == 0) break;
      from += (start - tile.start[i]) * tile.items.strides[i];
      nest.add({end - start, tile.items.strides[i], strides[i]});
    }
    if (bytes < std::ssize(out)) std::memset(out.data(), 0, out.size());
    if (bytes > 0) nest.copy(tile.items.data + from, item_bytes, out.data());
  };
  return encode_chunk({volume(blocks), geometry.block_bytes(), item_bytes}, compression, fill,
                      *Scratch::borrow());
}

}  // namespace

blosc::Compression choose_compression(const ArrayStore& source, const blosc::Geometry& geometry,
                                      const ArrayLayout& layout) {
  blosc::Compression quick = compression_of(layout);
  if (layout.codec || quick.level == 0 || volume(geometry.shape) == 0) return quick;
  ArrayLayout with_zstd = layout;
  with_zstd.codec = "zstd";
  const blosc::Compression small = compression_of(with_zstd);
  const Shape grid = grid_of(geometry.shape, geometry.blocks);
  // Each sample may cost a chunk of the source.
  const int64_t samples = std::min({volume(grid), int64_t{source.in_memory() != nullptr ? 64 : 12},
                                    divide_up(4 << 20, geometry.block_bytes())});
  int64_t quick_bytes = 0;
  int64_t small_bytes = 0;
  for (int64_t i = 0; i < samples; ++i) {
    // A large prime scatters them.
    const auto number = static_cast<int64_t>((i + 1) * uint64_t{2654435761} % volume(grid));
    Shape origin = position_of(number, grid);
    std::ranges::transform(origin, geometry.blocks, origin.begin(), std::multiplies());
    const Tile tile = read_tile(source, origin, geometry.blocks, 1);
    quick_bytes += encode_from(tile, origin, geometry.blocks, geometry, quick)->size();
    small_bytes += encode_from(tile, origin, geometry.blocks, geometry, small)->size();
  }
  constexpr double kGrowthAllowed = 1.08;
  return static_cast<double>(quick_bytes) <= kGrowthAllowed * static_cast<double>(small_bytes)
             ? quick
             : small;
}

void encode_array(const ArrayStore& source, const blosc::Geometry& geometry,
                  const blosc::Compression& compression, int threads,
                  const std::function<void(int64_t, std::string_view)>& write) {
  if (volume(geometry.shape) == 0) return;
  const size_t rank = geometry.shape.size();
  const Shape grid = grid_of(geometry.shape, geometry.chunks);
  const Shape per_tile = tile_extents(source, geometry, grid);
  const Shape tiles = grid_of(grid, per_tile);
  OrderedQueue queue({threads, 2 * int64_t{threads}, kMostTileBytes, true});
  Shape corner(rank);
  do {
    Shape start(rank);
    Shape extents(rank);
    Shape counts(rank);
    for (size_t i = 0; i < rank; ++i) {
      extents[i] = per_tile[i] * geometry.chunks[i];
      start[i] = corner[i] * extents[i];
      counts[i] = std::min(per_tile[i], grid[i] - (corner[i] * per_tile[i]));
    }
    const auto tile = std::make_shared<const Tile>(read_tile(source, start, extents, threads));
    Shape within(rank);
    do {
      Shape origin(rank);
      for (size_t i = 0; i < rank; ++i) origin[i] = start[i] + (within[i] * geometry.chunks[i]);
      queue.push(geometry.chunk_bytes(), [&, tile, origin] {
        const BufferPtr chunk = encode_from(*tile, origin, geometry.chunks, geometry, compression);
        return [&, origin, chunk] {
          write(number_of(grid_of(origin, geometry.chunks), grid), std::string_view(*chunk));
        };
      });
    } while (next_position(within, counts));
    // Two large tiles are not held at once.
    if (tile->buffer && tile->buffer->size() > 4 * kLeastTileBytes) queue.drain();
  } while (next_position(corner, tiles));
  queue.drain();
}

}  // namespace shardsmith
