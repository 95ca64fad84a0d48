// A plane decodes the share of the array that a block has of the plane's axis. So blocks have the
// proportions of the array, and are as small as still compresses well. The first axis is the
// exception: arrays grow and are iterated along it, so its planes must not slow as they get more.

#include "array/layout.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/blosc2/frame_writer.h"

namespace shardsmith {
namespace {

constexpr int64_t kBlockItems = 4096;
constexpr int64_t kMostBlockBytes = 256 << 10;
constexpr int64_t kChunkBytes = 4 << 20;

template <typename Value, size_t kCount>
Value named(const std::array<std::pair<const char*, Value>, kCount>& choices,
            const std::string& name, const char* what) {
  std::vector<std::string> names;
  for (const auto& [known, value] : choices) {
    if (name_key(name) == known) return value;
    names.emplace_back(known);
  }
  fail<UsageError>("the {} '{}' is not one of {}.{}", what, printable(name), quoted_list(names),
                   did_you_mean(name, names));
}

// A cell of about `items`, within `limits`, whose extents are in proportion to `weights`.
Shape grow(const Shape& limits, const Shape& weights, int64_t items) {
  Shape cell(limits.size(), 1);
  while (volume(cell) < items) {
    // Of equals the last goes first, since long rows are the quicker to gather.
    size_t thinnest = SIZE_MAX;
    for (size_t axis = 0; axis < cell.size(); ++axis) {
      if (cell[axis] < limits[axis] &&
          (thinnest == SIZE_MAX ||
           (cell[axis] + 1) * weights[thinnest] <= (cell[thinnest] + 1) * weights[axis])) {
        thinnest = axis;
      }
    }
    if (thinnest == SIZE_MAX) break;
    cell[thinnest] = std::min(cell[thinnest] + 1 + (cell[thinnest] / 64), limits[thinnest]);
  }
  return cell;
}

// The extent near each that leaves the least padding, since that would compress even noise.
Shape fitted(Shape cell, const Shape& whole) {
  for (size_t axis = 0; axis < cell.size(); ++axis) {
    const int64_t wanted = cell[axis];
    const auto cost = [&](int64_t extent) {
      return std::pair((divide_up(whole[axis], extent) * extent) - whole[axis],
                       std::abs(extent - wanted));
    };
    // Where the last block is a small part of the axis, its padding is no matter.
    if (whole[axis] >= 32 * wanted) continue;
    for (int64_t extent = wanted - (wanted / 4); extent <= wanted + (wanted / 4); ++extent) {
      if (cost(extent) < cost(cell[axis])) cell[axis] = extent;
    }
  }
  return cell;
}

Shape at_most(Shape extents, const Shape& limits) {
  std::ranges::transform(extents, limits, extents.begin(), std::ranges::min);
  return extents;
}

// Following a very long axis all the way would make every small selection cross many blocks.
Shape proportions(const Shape& whole) {
  constexpr int64_t kMostUneven = 16;
  int64_t shortest = INT32_MAX;
  for (const int64_t extent : whole) shortest = extent > 1 ? std::min(shortest, extent) : shortest;
  return at_most(whole, Shape(whole.size(), kMostUneven * shortest));
}

// Narrows the limit of the first axis, as far as the other axes can still fill a block.
void cap_depth(Shape& limits, int64_t items) {
  const auto is_long = [](int64_t extent) { return extent > 1; };
  const int64_t rank = std::ranges::count_if(limits, is_long);
  if (rank < 2) return;
  const auto first = std::ranges::find_if(limits, is_long);
  const int64_t deepest = rank == 2 ? 64 : 4;
  *first = std::min(*first, std::max(deepest, divide_up(items, volume({first + 1, limits.end()}))));
}

// A patch counts the last axes, as a crop does, and has all of the others.
Shape whole_patch(Shape patch, const Shape& shape) {
  if (patch.size() > shape.size()) {
    fail<UsageError>("the patch {} has more than the {} axes of the array", shape_text(patch),
                     shape.size());
  }
  patch.insert(patch.begin(), shape.begin(), shape.end() - std::ssize(patch));
  return patch;
}

}  // namespace

blosc::Compression compression_of(const ArrayLayout& layout) {
  using namespace blosc;
  constexpr std::array<std::pair<const char*, Codec>, 5> kCodecs = {{{"lz4", Codec::kLz4},
                                                                     {"lz4hc", Codec::kLz4Hc},
                                                                     {"zstd", Codec::kZstd},
                                                                     {"zlib", Codec::kZlib},
                                                                     {"blosclz", Codec::kBloscLz}}};
  constexpr std::array<std::pair<const char*, Filter>, 3> kFilters = {
      {{"shuffle", kShuffle}, {"bitshuffle", kBitShuffle}, {"bytedelta", kByteDelta}}};
  Compression compression{named(kCodecs, layout.codec.value_or("lz4"), "codec")};
  compression.level = layout.level.value_or(compression.codec == Codec::kLz4    ? 9
                                            : compression.codec == Codec::kZstd ? 2
                                                                                : 5);
  if (compression.level < 0 || compression.level > 9) throw UsageError("the level is from 0 to 9");
  if (!layout.filters) return compression;
  compression.filters.clear();
  for (const std::string& name : *layout.filters) {
    if (!is_one_of(name_key(name), {"none", "nofilter"}))
      compression.filters.push_back(named(kFilters, name, "filter"));
  }
  if (compression.filters.size() > 6) throw UsageError("Blosc2 allows at most six filters");
  return compression;
}

void check_layout(const ArrayLayout& layout) {
  compression_of(layout);
  for (const std::optional<Shape>* extents : {&layout.chunks, &layout.blocks, &layout.patch}) {
    const auto is_wrong = [](int64_t extent) { return extent < 1 || extent > INT32_MAX; };
    if (std::ranges::any_of(extents->value_or(Shape()), is_wrong)) {
      throw UsageError("the extents of chunks, blocks and patches are from 1 to 2^31 - 1");
    }
  }
}

void check_layout_axes(const ArrayLayout& layout, const Shape& shape) {
  for (const std::optional<Shape>* given : {&layout.chunks, &layout.blocks}) {
    if (const Shape extents = given->value_or(shape); extents.size() != shape.size()) {
      fail<UsageError>("{} does not have the {} axes of the array", shape_text(extents),
                       shape.size());
    }
  }
}

blosc::Geometry choose_geometry(const Shape& shape, const Dtype& dtype, const ArrayLayout& layout,
                                bool for_hdf5) {
  check_layout(layout);
  const size_t rank = shape.size();
  if (rank > blosc::kMostFrameAxes)
    fail<UsageError>("Blosc2 allows 16 axes, and the array has {}", rank);
  check_layout_axes(layout, shape);
  Shape whole = shape;
  for (int64_t& extent : whole) extent = std::max<int64_t>(extent, 1);
  const Shape even(rank, 1);
  const Shape weights =
      layout.patch ? at_most(whole_patch(*layout.patch, whole), whole) : proportions(whole);
  Shape chunks = layout.chunks.value_or(whole);
  if (layout.blocks && layout.chunks && at_most(*layout.blocks, chunks) != *layout.blocks) {
    fail<UsageError>("the blocks {} are larger than the chunks {}", shape_text(*layout.blocks),
                     shape_text(chunks));
  }
  const int64_t items = std::min(kBlockItems, kMostBlockBytes / dtype.bytes);
  // A block may pass a small patch, but keeps to the axes on which the patch is more than thin.
  Shape limits = at_most(chunks, whole);
  for (size_t axis = 0; layout.patch && volume(weights) > 1 && axis < rank; ++axis) {
    if (weights[axis] == 1) limits[axis] = 1;
  }
  if (!layout.patch) cap_depth(limits, items);
  Shape blocks =
      layout.blocks.value_or(fitted(grow(limits, weights, items), at_most(chunks, whole)));
  if (!layout.blocks) blocks = at_most(blocks, chunks);
  if (!layout.chunks) {
    const Shape grid = grid_of(whole, blocks);
    const Shape count =
        grid_of(grid, grid_of(grid, grow(grid, even, kChunkBytes / volume(blocks, dtype.bytes))));
    std::ranges::transform(count, blocks, chunks.begin(), std::multiplies());
  }
  if (for_hdf5) {
    chunks = at_most(chunks, whole);
    blocks = at_most(blocks, chunks);
    // Such a frame has no shape, and so cannot be padded.
    if (rank == 1 && chunks[0] % blocks[0] != 0) {
      (layout.chunks ? blocks[0] : chunks[0]) =
          layout.chunks ? chunks[0] : chunks[0] / blocks[0] * blocks[0];
    }
  }
  blosc::Geometry geometry{shape, chunks, blocks, dtype};
  double padded = static_cast<double>(dtype.bytes);
  for (size_t axis = 0; axis < rank; ++axis)
    padded *= static_cast<double>(divide_up(chunks[axis], blocks[axis]) * blocks[axis]);
  if (padded > blosc::kLargestChunk || geometry.block_bytes() > blosc::kLargestBlock) {
    fail<UsageError>(
        "Blosc2 allows 2 GiB in a chunk and 511 MiB in a block, which the chunks {} and blocks {} "
        "pass",
        shape_text(chunks), shape_text(blocks));
  }
  if (volume(grid_of(shape, chunks)) > blosc::kMostChunks) {
    fail<UsageError>("the chunks {} cut the array into more than the limit of 67 million",
                     shape_text(chunks));
  }
  return geometry;
}

}  // namespace shardsmith
