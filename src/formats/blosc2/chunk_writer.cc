#include "formats/blosc2/chunk_writer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/heartbeat.h"
#include "formats/blosc2/library.h"

namespace shardsmith::blosc {
namespace {

void put_int32(char* to, int64_t value) {
  const auto narrow = static_cast<int32_t>(value);
  std::memcpy(to, &narrow, sizeof narrow);
}

void put_header(char* to, const ChunkSizes& sizes, const Compression& compression, int flags,
                int64_t stored_bytes) {
  to[0] = 5;
  to[1] = 1;
  to[2] = static_cast<char>(kLongHeader | flags | compression.codec_flags());
  to[3] = static_cast<char>(stored_item_bytes(sizes.item_bytes));
  put_int32(to + 4, sizes.blocks * sizes.block_bytes);
  put_int32(to + 8, std::max<int64_t>(sizes.block_bytes, 1));
  put_int32(to + 12, stored_bytes);
  compression.pipeline(sizes.item_bytes).copy(to + 16, 16);
}

bool is_run(std::span<const char> bytes) {
  return std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

void subtract_neighbours(std::span<const char> planes, int count, char* out) {
  const size_t length = planes.size() / count;
  for (size_t start = 0; start < planes.size(); start += length) {
    out[start] = planes[start];
    for (size_t i = start + 1; i < start + length; ++i)
      out[i] = static_cast<char>(planes[i] - planes[i - 1]);
  }
}

// Returns which of the two holds the result.
std::span<char> apply_filters(const Compression& compression, int item_bytes, std::span<char> block,
                              std::span<char> spare) {
  for (const Filter filter : compression.filters) {
    if (filter == kShuffle && item_bytes == 1) continue;
    const auto apply = filter == kShuffle      ? shuffle_bytes
                       : filter == kBitShuffle ? shuffle_bits
                                               : subtract_neighbours;
    apply(block, item_bytes, spare.data());
    std::swap(block, spare);
  }
  return block;
}

void append_stream(ByteSink& chunk, std::span<const char> stream, const Compression& compression,
                   Codecs& codecs) {
  if (!is_run(stream)) return append_sized(chunk, stream, compression, codecs);
  put_int32(chunk.extend(4), -static_cast<uint8_t>(stream[0]));
  if (stream[0] != 0) *chunk.extend(1) = 1;
}

}  // namespace

void append_sized(ByteSink& chunk, std::span<const char> stream, const Compression& compression,
                  Codecs& codecs) {
  const int64_t size = std::ssize(stream);
  char* const to = chunk.extend(4 + size);
  int64_t stored = codecs.encode(compression.codec, compression.level,
                                 {stream.data(), stream.size()}, {to + 4, stream.size()});
  // A raw stream is read where it lies, which is worth a little space.
  if (stored == 0 || stored >= size - (size / 16)) {
    stored = size;
    std::memcpy(to + 4, stream.data(), size);
  }
  put_int32(to, stored);
  chunk.drop(size - stored);
}

int Compression::codec_flags() const {
  return std::array{0, 1, 1, 3, 4}.at(static_cast<int>(codec)) << 5;
}

int Compression::codec_number() const {
  return std::array{0, 1, 2, 4, 5}.at(static_cast<int>(codec));
}

std::string Compression::pipeline(int64_t item_bytes) const {
  std::string bytes(16, '\0');
  for (size_t slot = 6 - filters.size(); const Filter filter : filters) {
    if (filter == kByteDelta) bytes[8 + slot] = static_cast<char>(stored_item_bytes(item_bytes));
    bytes[slot++] = static_cast<char>(filter);
  }
  bytes[6] = static_cast<char>(codec_number());
  return bytes;
}

BufferPtr encode_chunk(const ChunkSizes& sizes, const Compression& compression,
                       const std::function<void(int64_t, std::span<char>)>& fill,
                       Scratch& scratch) {
  const int item_bytes = stored_item_bytes(sizes.item_bytes);
  const bool split = item_bytes <= 16 && std::ranges::count(compression.filters, kShuffle) > 0;
  const size_t stream_bytes = sizes.block_bytes / (split ? item_bytes : 1);
  const int64_t plain_bytes = kHeaderBytes + (sizes.blocks * sizes.block_bytes);
  ByteSink chunk;
  chunk.reserve(plain_bytes / 2);
  std::vector<int64_t> starts;
  chunk.extend(compression.level > 0 ? kHeaderBytes + (4 * sizes.blocks) : plain_bytes);
  for (int64_t block = 0; block < sizes.blocks && chunk.size() < plain_bytes; ++block) {
    heartbeat();
    starts.push_back(chunk.size());
    const std::span<char> plain = scratch.block.get(sizes.block_bytes);
    fill(block, plain);
    const std::span<char> filtered =
        apply_filters(compression, item_bytes, plain, scratch.filtered.get(sizes.block_bytes));
    for (size_t at = 0; at < filtered.size(); at += stream_bytes) {
      append_stream(chunk, filtered.subspan(at, stream_bytes), compression, scratch.codecs);
    }
  }
  const bool copied = chunk.size() >= plain_bytes;
  if (copied) chunk.drop(chunk.size() - plain_bytes);
  BufferPtr result = chunk.finish();
  char* const bytes = result->mutable_data_as<char>();
  put_header(bytes, sizes, compression, (copied ? kCopied : 0) | (split ? 0 : kUnsplit),
             result->size());
  for (int64_t block = 0; block < sizes.blocks; ++block) {
    if (copied) {
      fill(block, {bytes + kHeaderBytes + (block * sizes.block_bytes),
                   static_cast<size_t>(sizes.block_bytes)});
    } else {
      put_int32(bytes + kHeaderBytes + (4 * block), starts[block]);
    }
  }
  return result;
}

std::string copied_chunk(std::string_view bytes, int64_t item_bytes) {
  std::string chunk(kHeaderBytes, '\0');
  put_header(chunk.data(), {1, std::ssize(bytes), item_bytes}, {Codec::kBloscLz, 0, {}},
             kCopied | kUnsplit, kHeaderBytes + std::ssize(bytes));
  return chunk += bytes;
}

}  // namespace shardsmith::blosc
