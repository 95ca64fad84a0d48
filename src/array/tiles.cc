#include "array/tiles.h"

#include <algorithm>
#include <cstring>

#include "array/gather.h"
#include "array/layout.h"
#include "base/ordered_queue.h"
#include "base/progress.h"

namespace shardsmith {
namespace {

constexpr int64_t kLeastTileBytes = 32 << 20;
constexpr int64_t kMostTileBytes = 512 << 20;

Tile read_tile(const ArrayStore& source, Shape start, Shape extents, int threads) {
  for (size_t i = 0; i < start.size(); ++i)
    extents[i] = std::min(extents[i], source.shape[i] - start[i]);
  if (const ArrayStore::Strided* items = source.in_memory()) return {Shape(start.size()), *items};
  const BufferPtr buffer = allocate<char>(volume(extents, source.dtype.bytes));
  source.read_key(box_key(start, extents), buffer->mutable_span_as<char>(), threads);
  return {start, {buffer->data_as<char>(), strides_of(extents, source.dtype.bytes)}, buffer};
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

}  // namespace

void Tile::copy_box(const Shape& begin, const Shape& end, const Shape& block,
                    std::string_view padding, std::span<char> out) const {
  const int64_t item_bytes = std::ssize(padding);
  int64_t from = 0;
  int64_t bytes = item_bytes;
  int64_t stride = std::ssize(out);
  Nest nest;
  for (size_t i = 0; i < block.size(); ++i) {
    bytes *= std::max<int64_t>(end[i] - begin[i], 0);
    if (bytes == 0) break;
    from += (begin[i] - start[i]) * items.strides[i];
    stride /= block[i];
    nest.add({end[i] - begin[i], items.strides[i], stride});
  }
  if (bytes < std::ssize(out)) {
    for (size_t done = padding.copy(out.data(), item_bytes); done < out.size(); done *= 2)
      std::memcpy(&out[done], out.data(), std::min(done, out.size() - done));
  }
  if (bytes > 0) nest.copy(items.data + from, item_bytes, out.data());
}

BufferPtr Tile::encode_box(const Shape& origin, const Shape& box, const blosc::Geometry& geometry,
                           const blosc::Compression& compression) const {
  const std::string zero(geometry.dtype.bytes, '\0');
  const Shape blocks = grid_of(box, geometry.blocks);
  Shape end(box.size());
  const auto fill = [&](int64_t block, std::span<char> out) {
    Shape begin = position_of(block, blocks);
    for (size_t i = 0; i < begin.size(); ++i) {
      begin[i] = origin[i] + (begin[i] * geometry.blocks[i]);
      end[i] = std::min({begin[i] + geometry.blocks[i], origin[i] + box[i], geometry.shape[i]});
    }
    copy_box(begin, end, geometry.blocks, zero, out);
  };
  return encode_chunk({volume(blocks), geometry.block_bytes(), geometry.dtype.bytes}, compression,
                      fill, *Scratch::borrow());
}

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
    quick_bytes += tile.encode_box(origin, geometry.blocks, geometry, quick)->size();
    small_bytes += tile.encode_box(origin, geometry.blocks, geometry, small)->size();
  }
  constexpr double kGrowthAllowed = 1.08;
  return static_cast<double>(quick_bytes) <= kGrowthAllowed * static_cast<double>(small_bytes)
             ? quick
             : small;
}

void encode_in_order(const ArrayStore& source, const blosc::Geometry& geometry,
                     const WriteArrayOptions& options,
                     const std::function<BufferPtr(const Tile&, const Shape& origin)>& encode,
                     const std::function<void(int64_t, std::string_view)>& write) {
  const int threads = thread_count(options.threads);
  // Without a callback, heartbeats are left to whatever operation this is a part of.
  std::optional<ProgressMeter> meter;
  if (options.on_progress) meter.emplace(true, options.on_progress);
  if (volume(geometry.shape) == 0) return;
  const size_t rank = geometry.shape.size();
  const Shape grid = grid_of(geometry.shape, geometry.chunks);
  const Shape per_tile = tile_extents(source, geometry, grid);
  const Shape tiles = grid_of(grid, per_tile);
  double done = 0;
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
        const BufferPtr chunk = encode(*tile, origin);
        return [&, origin, chunk] {
          if (chunk)
            write(number_of(grid_of(origin, geometry.chunks), grid), std::string_view(*chunk));
          if (!meter) return;
          meter->bytes += chunk ? chunk->size() : 0;
          meter->fraction = ++done / static_cast<double>(volume(grid));
        };
      });
    } while (next_position(within, counts));
    // Two large tiles are not held at once.
    if (tile->buffer && tile->buffer->size() > 4 * kLeastTileBytes) queue.drain();
  } while (next_position(corner, tiles));
  queue.drain();
}

}  // namespace shardsmith
