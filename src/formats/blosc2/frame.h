#pragma once

// A contiguous Blosc2 frame: a header with metalayers, chunks, a chunk of their offsets, and a
// trailer with attributes.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/blosc2/chunk.h"
#include "formats/numpy/dtype.h"

namespace shardsmith::blosc {

/// The names of attributes have at most this many bytes. Others are kept together in one.
constexpr size_t kLongestName = 31;
constexpr std::string_view kLongNames = "_long_names";

/// The index is held in memory, and a few bytes can claim any size.
constexpr int64_t kMostChunks = 1 << 26;

bool starts_frame(std::string_view head);

/// How an N-dimensional array lies in a frame. Chunks are padded to whole blocks.
struct Geometry {
  Shape shape;
  Shape chunks;
  Shape blocks;
  Dtype dtype;

  int64_t block_bytes() const { return volume(blocks, dtype.bytes); }
  int64_t chunk_bytes() const { return volume(grid_of(chunks, blocks), block_bytes()); }
};

/// Reads in place, so the bytes must outlive it. Thread-safe. Throws DataError.
class Frame {
 public:
  explicit Frame(std::string_view bytes);

  int64_t chunk_count() const { return std::ssize(offsets_); }
  Chunk chunk(int64_t number) const;
  /// Where an array's chunk has its header and the starts of its blocks. It reads none of them.
  std::string_view chunk_header(int64_t number) const;

  /// Where a frame that starts so has its chunks. The constructor and attributes() read only the
  /// bytes before and after those.
  static std::pair<int64_t, int64_t> chunks_area(std::string_view head);
  /// Where each chunk starts within that area; negative for one that takes no room.
  const std::vector<int64_t>& offsets() const { return offsets_; }
  /// A chunk that takes room, whose bytes were read from there.
  Chunk chunk_in(std::string_view bytes) const;

  /// If it is an array, rather than a plain run of bytes. It agrees with the frame's sizes.
  const std::optional<Geometry>& geometry() const { return geometry_; }
  bool has_metalayer(std::string_view name) const { return metalayers_.contains(name); }
  Attributes attributes() const;

  int64_t size() const { return size_; }
  const std::string& filters() const { return filters_; }
  int codec() const { return codec_; }

 private:
  void read_geometry(std::string_view metalayer);
  void read_offsets(std::string_view index);

  std::string_view bytes_;
  std::string_view chunks_;
  int64_t size_;
  int64_t item_bytes_;
  int64_t chunk_bytes_;
  std::string filters_;
  int codec_;
  std::map<std::string_view, std::string_view> metalayers_;
  std::optional<Geometry> geometry_;
  std::vector<int64_t> offsets_;
};

}  // namespace shardsmith::blosc
