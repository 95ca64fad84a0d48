#pragma once

// A chunk of Blosc 1 or 2: a header, where each block starts, and the blocks. A block is one stream
// or, if it is split, one for each byte of an item. Each stream follows its size, which is the
// decoded size if it is raw, and minus the byte (with one more byte after it) or zero for a run.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/scratch.h"
#include "io/read_ahead.h"

namespace shardsmith::blosc {

constexpr int64_t kHeaderBytes = 32;
constexpr int64_t kLargestChunk = INT32_MAX - kHeaderBytes;
constexpr int64_t kLargestBlock = 536'866'816;

enum Filter : uint8_t { kShuffle = 1, kBitShuffle = 2, kDelta = 3, kTruncate = 4, kByteDelta = 35 };
enum Flag : uint8_t { kCopied = 0x02, kLongHeader = 0x05, kUnsplit = 0x10 };
enum class Special : uint8_t { kNo, kZeros, kNan, kValue, kUnset };

/// Reads in place. Thread-safe. Throws DataError for damage, and for a codec or filter that
/// C-Blosc2 lacks too, by name.
class Chunk {
 public:
  /// The chunk starts `bytes`, which may go on after it. Plug-ins may need the `frame` around it.
  explicit Chunk(std::string_view bytes, std::string_view frame = {});
  /// One that a frame's index holds alone.
  Chunk(Special special, int64_t bytes, int64_t item_bytes);

  int64_t size() const { return size_; }
  /// Zero if it has no blocks.
  int64_t block_bytes() const { return special_ == Special::kNo && !copied_ ? block_bytes_ : 0; }
  /// Whether view() can give blocks of this size without decoding the others.
  bool has_blocks_of(int64_t block_bytes, int64_t item_bytes) const;

  struct Wanted {
    int64_t begin;
    int64_t end;
  };
  /// A block of a size that has_blocks_of() agreed to, of which at least the wanted items
  /// are decoded. It may lie in the scratch.
  BlockView view(int64_t block, int64_t block_bytes, int64_t item_bytes, Wanted wanted,
                 Scratch& scratch) const;

  /// A byte plane of a block. If it is compressed, it has yet to be decoded with codec().
  struct Stream {
    Plane plane;
    std::string_view compressed;
  };
  /// The planes of a block, if it has this size and stores each apart. Otherwise none.
  std::vector<Stream> streams(int64_t block, int64_t block_bytes, int64_t item_bytes) const;
  Codec codec() const { return codec_; }

  /// Names the bytes that these blocks are stored in, or all if it has no blocks of this size.
  void add_blocks(std::span<const int64_t> blocks, int64_t block_bytes, int64_t item_bytes,
                  io::MappedReads& reads) const;

  /// A part of the stored chunk that holds all blocks with these bytes of the decoded one.
  std::string_view stored_part(int64_t begin, int64_t end) const;

  /// Fills `out`, which has size() bytes and kDecodingSlack more.
  void decode(char* out, Scratch& scratch) const;

 private:
  void read_filters();
  std::string_view special_item() const;
  BlockView view_own(int64_t block, Wanted bytes, Scratch& scratch) const;
  void decode_block(int64_t block, char* out, Scratch& scratch) const;

  std::string_view bytes_;
  std::string_view frame_;
  int64_t header_bytes_ = kHeaderBytes;
  int64_t size_ = 0;
  int64_t block_bytes_ = 0;
  int64_t item_bytes_ = 0;
  Special special_ = Special::kNo;
  Codec codec_ = Codec::kBloscLz;
  bool copied_ = false;
  bool split_ = false;
  bool shuffled_ = false;
  /// Whether C-Blosc2 has to decode it, and whether it has to do so all at once.
  bool foreign_ = false;
  bool entangled_ = false;
};

/// By the numbers of C-Blosc2's API.
std::string codec_name(int codec);
std::string filter_name(int filter);

}  // namespace shardsmith::blosc
