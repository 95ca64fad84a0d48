#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/scratch.h"

namespace shardsmith::hdf5 {

struct StoredChunk {
  std::string_view bytes;
  /// A set bit says that the filter of that position was not applied.
  uint32_t skipped_filters = 0;
};

struct Filter {
  enum Id : int {
    kDeflate = 1,
    kShuffle = 2,
    kFletcher32 = 3,
    kLzf = 32000,
    kBlosc = 32001,
    kLz4 = 32004,
    kZstd = 32015,
    kBlosc2 = 32026,
  };
  int id;
  std::string name;
  std::vector<unsigned> parameters;

  /// Whether we undo it ourselves.
  bool is_known() const;
  /// The size of the items that a shuffle takes apart.
  int64_t shuffled_bytes() const { return parameters.empty() ? 0 : parameters[0]; }
};

/// Two sums of big-endian 16-bit words, in ones' complement.
uint32_t fletcher32(std::string_view bytes);

/// The usual name of a filter, or else the file's own or its number.
std::string filter_name(int id, std::string_view stated);

/// Undoes a known filter other than Blosc2's. The result lies in `stored` or at the start of
/// `room`, which must hold it and is followed by kDecodingSlack bytes. Throws DataError.
std::string_view undo(const Filter& filter, std::string_view stored, std::span<char> room,
                      Scratch& scratch);

/// Undoes them all, which must give `size` bytes. Those lie in `stored` or in one of the rooms.
std::string_view undo_all(const StoredChunk& stored, std::span<const Filter> filters, int64_t size,
                          Scratch& scratch, std::span<ScratchBuffer, 2> rooms);

/// For undoing the filter at this position. Before it, a codec may have made a chunk's bytes more.
inline int64_t room_to_undo(size_t filter, int64_t chunk_bytes) {
  return chunk_bytes + (filter > 0 ? (chunk_bytes / 8) + 1024 : 0);
}

}  // namespace shardsmith::hdf5
