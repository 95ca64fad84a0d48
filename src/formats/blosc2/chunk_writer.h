#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "columns/byte_sink.h"
#include "formats/blosc2/chunk.h"

namespace shardsmith::blosc {

struct Compression {
  Codec codec = Codec::kLz4;
  /// Zero stores chunks as they are.
  int level = 5;
  /// Up to six of kShuffle, kBitShuffle and kByteDelta.
  std::vector<Filter> filters = {kShuffle};

  /// By the numbers of C-Blosc2's API.
  int codec_number() const;
  /// The codec's bits among a chunk's flags.
  int codec_flags() const;
  /// The filters, the codec and their parameters, as both headers have them.
  std::string pipeline(int64_t item_bytes) const;
};

/// The size of an item as a chunk's header has it, in one byte.
inline int stored_item_bytes(int64_t item_bytes) {
  return item_bytes > 255 ? 1 : static_cast<int>(item_bytes);
}

/// Appends a stream's stored size, and then the stream, compressed or raw.
void append_sized(ByteSink& chunk, std::span<const char> stream, const Compression& compression,
                  Codecs& codecs);

struct ChunkSizes {
  int64_t blocks;
  int64_t block_bytes;
  int64_t item_bytes;
};

/// fill(block, bytes) gives each block, and may be called twice for it.
BufferPtr encode_chunk(const ChunkSizes& sizes, const Compression& compression,
                       const std::function<void(int64_t, std::span<char>)>& fill, Scratch& scratch);

/// A chunk that holds the bytes as they are.
std::string copied_chunk(std::string_view bytes, int64_t item_bytes);

}  // namespace shardsmith::blosc
