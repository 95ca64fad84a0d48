// The source is read a tile at a time. A tile is whole chunks of ours that cover a chunk of the
// source, so that none of those is decoded many times over. An array in memory is one tile.

#include "array/write.h"

#include <algorithm>
#include <cstring>

#include "array/gather.h"
#include "array/layout.h"
#include "array/store.h"
#include "base/ordered_queue.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "columns/byte_sink.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/dataset_writer.h"
#include "io/folder.h"
#include "io/replacement.h"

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

// The layout's compression. If it names no codec: LZ4, the quicker to read, unless zstd makes some
// sample blocks much smaller.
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

class Writing {
 public:
  Writing(const Array& array, const WriteArrayOptions& options, bool as_hdf5)
      : source_(array.store()),
        budget_(options.threads),
        threads_(thread_count(options.threads)),
        attributes_(with_dims(array.attributes(), array.dims())),
        geometry_(choose_geometry(source_.shape, source_.dtype, options.layout, as_hdf5)),
        compression_(choose_compression(source_, geometry_, options.layout)) {
    // Without a callback, heartbeats are left to whatever operation this is a part of.
    if (options.on_progress) meter_.emplace(true, options.on_progress);
  }

  // Returns the header, for which it has left room at the start.
  std::string write_frame(const std::function<void(std::string_view)>& append) {
    blosc::FrameWriter frame(geometry_, compression_, true, attributes_);
    append(frame.header());
    encode([&](int64_t number, std::string_view chunk) {
      frame.add_chunk(number, std::ssize(chunk));
      append(chunk);
    });
    append(frame.ending());
    return frame.header();
  }

  BufferPtr write_hdf5(const hdf5::DatasetWriter::Target& target) {
    hdf5::DatasetWriter writer(target, geometry_, compression_, attributes_);
    encode([&](int64_t number, std::string_view chunk) { writer.write(number, chunk); });
    return writer.finish();
  }

 private:
  // Compresses every chunk, on several threads and in bounded memory. It calls write(number, chunk)
  // on this thread, in an order that does not depend on the threads.
  void encode(const std::function<void(int64_t, std::string_view)>& write) {
    if (volume(geometry_.shape) == 0) return;
    const size_t rank = geometry_.shape.size();
    const Shape grid = grid_of(geometry_.shape, geometry_.chunks);
    const Shape per_tile = tile_extents(source_, geometry_, grid);
    const Shape tiles = grid_of(grid, per_tile);
    double done = 0;
    OrderedQueue queue({threads_, 2 * int64_t{threads_}, kMostTileBytes, true});
    Shape corner(rank);
    do {
      Shape start(rank);
      Shape extents(rank);
      Shape counts(rank);
      for (size_t i = 0; i < rank; ++i) {
        extents[i] = per_tile[i] * geometry_.chunks[i];
        start[i] = corner[i] * extents[i];
        counts[i] = std::min(per_tile[i], grid[i] - (corner[i] * per_tile[i]));
      }
      const auto tile = std::make_shared<const Tile>(read_tile(source_, start, extents, threads_));
      Shape within(rank);
      do {
        Shape origin(rank);
        for (size_t i = 0; i < rank; ++i) origin[i] = start[i] + (within[i] * geometry_.chunks[i]);
        queue.push(geometry_.chunk_bytes(), [&, tile, origin] {
          const BufferPtr chunk =
              encode_from(*tile, origin, geometry_.chunks, geometry_, compression_);
          return [&, origin, chunk] {
            write(number_of(grid_of(origin, geometry_.chunks), grid), std::string_view(*chunk));
            if (!meter_) return;
            meter_->bytes += chunk->size();
            meter_->fraction = ++done / static_cast<double>(volume(grid));
          };
        });
      } while (next_position(within, counts));
      // Two large tiles are not held at once.
      if (tile->buffer && tile->buffer->size() > 4 * kLeastTileBytes) queue.drain();
    } while (next_position(corner, tiles));
    queue.drain();
  }

  const ArrayStore& source_;
  ThreadBudget budget_;
  int threads_;
  Attributes attributes_;
  blosc::Geometry geometry_;
  blosc::Compression compression_;
  std::optional<ProgressMeter> meter_;
};

std::string dataset_name(const WriteArrayOptions& options) {
  const std::string given = options.name.value_or("data");
  std::string name = given.starts_with('/') ? given : "/" + given;
  if (name.ends_with('/') || name.find("//") != std::string::npos ||
      name.find('\0') != std::string::npos) {
    fail<UsageError>("'{}' is not the name of a dataset", printable(given));
  }
  return name;
}

// The contents of the file that is there, if it has other things to keep.
BufferPtr old_file_to_keep(const std::string& path, const std::string& name) {
  if (!io::exists(path)) return nullptr;
  const BufferPtr old = io::map_file(path);
  if (!hdf5::is_hdf5(std::string_view(*old))) return nullptr;
  try {
    return hdf5::holds_more_than(path, name) ? old : nullptr;
  } catch (const DataError& error) {
    fail<ConflictError>("{} is left alone, since what it holds cannot be kept: {}",
                        printable(path, 1000), error.what());
  }
}

bool keep_other_objects(const std::string& path, const std::string& name,
                        const std::string& staged) {
  const BufferPtr old = old_file_to_keep(path, name);
  if (!old) return false;
  io::OutputFile copy(staged, io::Sync::kNo);
  copy.write(std::string_view(*old));
  copy.close();
  return true;
}

// Throws UsageError for a path that can take neither format.
bool wants_hdf5(const std::string& path, const WriteArrayOptions& options) {
  const std::string extension = extension_of(path);
  if (is_one_of(extension, {"npy", "npz", "nc", "nc4", "zarr"}) ||
      (options.name && extension == "b2nd")) {
    fail<UsageError>(
        "{}: arrays are written as .b2nd or, given a name or the extension .h5, as HDF5",
        printable(path, 1000));
  }
  const bool as_hdf5 = options.name || is_one_of(extension, {"h5", "hdf5", "hdf"});
  io::check_location(path);
  if (as_hdf5 && io::capabilities(path).is_remote)
    throw UsageError("an array is written to an object store as .b2nd");
  return as_hdf5;
}

}  // namespace

blosc::Geometry check_array_target(const std::string& path, const Array::Description& description,
                                   const WriteArrayOptions& options) {
  const bool as_hdf5 = wants_hdf5(path, options);
  thread_count(options.threads);
  if (std::ranges::any_of(description.shape, [](int64_t extent) { return extent < 0; }))
    fail<UsageError>("the shape {} has a negative extent", shape_text(description.shape));
  blosc::Geometry geometry =
      choose_geometry(description.shape, parse_dtype(description.dtype), options.layout, as_hdf5);
  const io::Replacement trial(path, io::Sync::kNo);
  if (!as_hdf5) return geometry;
  const std::string name = dataset_name(options);
  hdf5::DatasetWriter({"", false, name}, geometry, compression_of(options.layout),
                      description.attributes)
      .finish();
  if (old_file_to_keep(path, name)) hdf5::check_way(path, name);
  return geometry;
}

void write_array(const std::string& path, const Array& array, const WriteArrayOptions& options) {
  const bool as_hdf5 = wants_hdf5(path, options);
  const io::Sync sync = options.no_sync ? io::Sync::kNo : io::Sync::kYes;
  io::Replacement replacement(path, sync);
  Writing writing(array, options, as_hdf5);
  if (as_hdf5) {
    const std::string name = dataset_name(options);
    writing.write_hdf5(
        {replacement.staged(), keep_other_objects(path, name, replacement.staged()), name});
    io::sync_path(replacement.staged(), sync);
  } else {
    io::OutputFile file(replacement.staged(), sync);
    file.rewrite_start(writing.write_frame([&](std::string_view bytes) { file.write(bytes); }));
    file.close();
  }
  replacement.publish();
}

std::shared_ptr<arrow::Buffer> write_array(const Array& array, const WriteArrayOptions& options) {
  Writing writing(array, options, options.name.has_value());
  if (options.name) return writing.write_hdf5({"", false, dataset_name(options)});
  ByteSink sink;
  const std::string header =
      writing.write_frame([&](std::string_view bytes) { sink.append(bytes); });
  BufferPtr frame = sink.finish();
  header.copy(frame->mutable_data_as<char>(), header.size());
  return frame;
}

}  // namespace shardsmith
