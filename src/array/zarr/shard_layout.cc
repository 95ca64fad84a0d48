// A chunk has the proportions that a block of .b2nd would have. It is larger, since other libraries
// spend much more on each one than we do.

#include "array/zarr/shard_layout.h"

#include <algorithm>
#include <cmath>

#include "array/layout.h"
#include "formats/zarr/new_array.h"

namespace shardsmith {
namespace {

constexpr int64_t kChunkItems = 32 << 10;
constexpr int64_t kMostChunkBytes = 512 << 10;
constexpr int64_t kShardBytes = 32 << 20;
constexpr int64_t kLargestWrittenChunk = int64_t{1} << 30;
constexpr int64_t kMostChunksInShard = 1 << 24;

// Doubles each axis in turn, from the last, until the cell has about so many items.
Shape doubled(Shape cell, const Shape& limits, int64_t items) {
  for (Shape before; before != cell;) {
    before = cell;
    for (size_t i = cell.size(); i-- > 0 && 3 * volume(cell) < 2 * items;)
      cell[i] = std::max(cell[i], std::min(2 * cell[i], limits[i]));
  }
  return cell;
}

// As many cells cover each axis as before, with the least left over.
Shape evened(const Shape& cell, const Shape& whole) { return grid_of(whole, grid_of(whole, cell)); }

// Of two that are as near, the larger, and never a sliver.
int64_t divisor_near(int64_t extent, int64_t wanted) {
  const auto distance = [&](int64_t divisor) {
    const double ratio = std::log(static_cast<double>(divisor) / static_cast<double>(wanted));
    return ratio < 0 ? -2 * ratio : ratio;
  };
  int64_t best = extent;
  for (int64_t small = 1; small * small <= extent; ++small) {
    if (extent % small == 0) best = std::ranges::min({best, small, extent / small}, {}, distance);
  }
  return best;
}

Shape choose_chunk(const Shape& whole, const Dtype& dtype, const ArrayLayout& layout) {
  const Shape bounds = layout.chunks.value_or(whole);
  const Shape block = choose_geometry(bounds, dtype, {.patch = layout.patch}, false).blocks;
  Shape limits = bounds;
  for (size_t i = 0; layout.patch && i < limits.size(); ++i) {
    if (block[i] == 1) limits[i] = 1;
  }
  Shape chunk = doubled(block, limits, std::min(kChunkItems, kMostChunkBytes / dtype.bytes));
  if (!layout.chunks) return evened(chunk, whole);
  std::ranges::transform(bounds, chunk, chunk.begin(), divisor_near);
  return chunk;
}

}  // namespace

blosc::Geometry choose_shards(const Shape& shape, const Dtype& dtype, const ArrayLayout& layout) {
  check_layout(layout);
  check_layout_axes(layout, shape);
  Shape whole = shape;
  for (int64_t& extent : whole) extent = std::max<int64_t>(extent, 1);
  const Shape chunk = layout.blocks ? *layout.blocks : choose_chunk(whole, dtype, layout);
  if (volume(chunk, dtype.bytes) > kLargestWrittenChunk)
    fail<UsageError>("the blocks {} pass the limit of 1 GiB", shape_text(chunk));
  if (!zarr::can_be_sharded(shape, dtype)) return {shape, chunk, chunk, dtype};
  const Shape grid = grid_of(whole, chunk);
  const int64_t most = std::min<int64_t>(kShardBytes / volume(chunk, dtype.bytes), 4096);
  Shape shard = evened(doubled(Shape(shape.size(), 1), grid, most), grid);
  std::ranges::transform(shard, chunk, shard.begin(), std::multiplies());
  shard = layout.chunks.value_or(shard);
  if (!std::ranges::equal(shard, chunk, [](int64_t a, int64_t b) { return a % b == 0; })) {
    fail<UsageError>("in Zarr the blocks {} have to divide the chunks {}", shape_text(chunk),
                     shape_text(shard));
  }
  if (volume(grid_of(shard, chunk)) > kMostChunksInShard)
    fail<UsageError>("the chunks {} pass the limit of 16 million blocks", shape_text(shard));
  return {shape, shard, chunk, dtype};
}

}  // namespace shardsmith
