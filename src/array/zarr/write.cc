#include "array/zarr/write.h"

#include <algorithm>

#include "array/layout.h"
#include "array/tiles.h"
#include "array/zarr/shard_layout.h"
#include "base/thread_pool.h"
#include "formats/zarr/destination.h"
#include "formats/zarr/new_array.h"

namespace shardsmith {
namespace {

std::string name_in_group(const WriteArrayOptions& options) {
  return zarr::clean_name(options.name.value_or(""));
}

// xarray opens a group only if every axis has a name, and each name one length.
Dims dims_in_group(Dims dims, size_t rank, const std::string& name) {
  if (name.empty()) return dims;
  dims.resize(rank);
  for (size_t i = 0; i < rank; ++i) {
    if (dims[i].empty()) dims[i] = fmt::format("{}_dim_{}", io::name_of(name), i);
  }
  return dims;
}

BufferPtr encode_shard(const Tile& tile, const Shape& origin, const blosc::Geometry& geometry,
                       const zarr::NewArray& array, int threads) {
  const Shape grid = grid_of(geometry.chunks, geometry.blocks);
  std::vector<BufferPtr> chunks(volume(grid));
  parallel_for(chunks.size(), threads, [&](size_t number) {
    Shape start = position_of(static_cast<int64_t>(number), grid);
    Shape end(start.size());
    for (size_t i = 0; i < start.size(); ++i) {
      start[i] = origin[i] + (start[i] * geometry.blocks[i]);
      end[i] = std::min(start[i] + geometry.blocks[i], geometry.shape[i]);
      if (start[i] >= end[i]) return;
    }
    const auto scratch = Scratch::borrow();
    const std::span<char> items = (*scratch).block.get(geometry.block_bytes());
    tile.copy_box(start, end, geometry.blocks, array.fill(), items);
    chunks[number] = array.encode_chunk(items, *scratch);
  });
  return zarr::can_be_sharded(geometry.shape, geometry.dtype) ? zarr::NewArray::encode_shard(chunks)
                                                              : chunks[0];
}

}  // namespace

bool names_zarr_store(const std::string& path) { return extension_of(io::name_of(path)) == "zarr"; }

blosc::Geometry check_zarr_target(const std::string& path, const Array::Description& description,
                                  const WriteArrayOptions& options) {
  io::check_location(path);
  blosc::Geometry geometry =
      choose_shards(description.shape, parse_dtype(description.dtype), options.layout);
  const zarr::NewArray array(geometry, compression_of(options.layout), description.attributes, {});
  const zarr::Destination trial(path, name_in_group(options), io::Sync::kNo);
  return geometry;
}

void write_zarr(const std::string& path, const Array& array, const WriteArrayOptions& options) {
  io::check_location(path);
  const ThreadBudget budget(options.threads);
  const int threads = thread_count(options.threads);
  const ArrayStore& source = array.store();
  const std::string name = name_in_group(options);
  const blosc::Geometry geometry = choose_shards(source.shape, source.dtype, options.layout);
  zarr::Destination destination(path, name, options.no_sync ? io::Sync::kNo : io::Sync::kYes);
  const zarr::NewArray output(geometry, choose_compression(source, geometry, options.layout),
                              array.attributes(),
                              dims_in_group(array.dims(), source.shape.size(), name));
  const Shape grid = grid_of(geometry.shape, geometry.chunks);
  encode_in_order(
      source, geometry, options,
      [&](const Tile& tile, const Shape& origin) {
        return encode_shard(tile, origin, geometry, output, threads);
      },
      [&](int64_t number, std::string_view shard) {
        destination.write_shard(position_of(number, grid), shard);
      });
  destination.commit(output.document());
}

}  // namespace shardsmith
