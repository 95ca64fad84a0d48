#include "formats/blosc2/first_version.h"

#include <algorithm>
#include <cstring>

#include "base/heartbeat.h"
#include "base/shape.h"
#include "columns/byte_sink.h"
#include "formats/blosc2/library.h"

namespace shardsmith::blosc {
namespace {

struct ShortHeader {
  uint8_t version = 2;
  uint8_t codec_version = 1;
  uint8_t flags = 0;
  uint8_t item_bytes = 0;
  int32_t plain_bytes = 0;
  int32_t block_bytes = 0;
  int32_t stored_bytes = 0;
};
constexpr uint8_t kHasShuffle = 0x01;
constexpr uint8_t kHasBitShuffle = 0x04;

std::string_view filtered_block(std::string_view block, const ShortHeader& header,
                                Scratch& scratch) {
  char* const room = scratch.filtered.get(std::ssize(block)).data();
  if ((header.flags & kHasShuffle) != 0 && header.item_bytes > 1) {
    shuffle_bytes(block, header.item_bytes, room);
  } else if ((header.flags & kHasBitShuffle) != 0 && block.size() / header.item_bytes % 8 == 0) {
    // Blosc 1 leaves the bits of any other block as they are.
    shuffle_bits(block, header.item_bytes, room);
  } else {
    return block;
  }
  return {room, block.size()};
}

}  // namespace

BufferPtr encode_first_version(std::string_view items, int64_t item_bytes,
                               const Compression& compression, Scratch& scratch) {
  constexpr int64_t kBlockItems = 64 << 10;
  const int64_t size = std::ssize(items);
  const int64_t width = stored_item_bytes(item_bytes);
  const int64_t block_bytes = std::min(size, kBlockItems * width);
  const auto has = [&](Filter filter) {
    return std::ranges::count(compression.filters, filter) > 0;
  };
  const bool splits = has(kShuffle) && width <= 16 && block_bytes / width >= 128;
  ShortHeader header{
      .flags = static_cast<uint8_t>((has(kShuffle) ? kHasShuffle : 0) |
                                    (has(kBitShuffle) ? kHasBitShuffle : 0) |
                                    (splits ? 0 : kUnsplit) | compression.codec_flags()),
      .item_bytes = static_cast<uint8_t>(width),
      .plain_bytes = static_cast<int32_t>(size),
      .block_bytes = static_cast<int32_t>(block_bytes)};
  std::vector<int32_t> starts(divide_up(size, block_bytes));
  ByteSink chunk;
  chunk.reserve(size + (size / 64) + 256);
  chunk.extend(int64_t{sizeof header} + (4 * std::ssize(starts)));
  for (size_t i = 0; i < starts.size(); heartbeat(), ++i) {
    starts[i] = static_cast<int32_t>(chunk.size());
    const std::string_view block =
        filtered_block(items.substr(i * block_bytes, block_bytes), header, scratch);
    const size_t length = block.size() / (splits && std::ssize(block) == block_bytes ? width : 1);
    for (size_t at = 0; at < block.size(); at += length)
      append_sized(chunk, block.substr(at, length), compression, scratch.codecs);
  }
  if (chunk.size() >= int64_t{sizeof header} + size) {
    header.flags |= kCopied;
    starts.clear();
    chunk.drop(chunk.size() - int64_t{sizeof header});
    chunk.append(items);
  }
  header.stored_bytes = static_cast<int32_t>(chunk.size());
  BufferPtr result = chunk.finish();
  std::memcpy(result->mutable_data(), &header, sizeof header);
  std::ranges::copy(starts, reinterpret_cast<int32_t*>(result->mutable_data() + sizeof header));
  return result;
}

}  // namespace shardsmith::blosc
