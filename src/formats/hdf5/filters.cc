#include "formats/hdf5/filters.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "formats/blosc2/chunk.h"
#include "formats/checked_bytes.h"
#include "formats/unshuffle.h"

namespace shardsmith::hdf5 {
namespace {

[[noreturn]] void damaged(std::string_view filter) {
  fail<DataError>("a chunk is damaged: the filter {} cannot be undone", filter);
}
[[noreturn]] void damaged_lz4() { damaged("lz4"); }

std::string_view check_fletcher32(std::string_view stored) {
  const std::string_view data = stored.substr(0, std::max<size_t>(stored.size(), 4) - 4);
  uint32_t stated = 0;
  stored.copy(reinterpret_cast<char*>(&stated), sizeof stated, data.size());
  const uint32_t sum = fletcher32(data);
  // Before 1.6.3 the library swapped the bytes of each half.
  if (stated != sum && stated != ((sum & 0x00FF00FF) << 8 | (sum >> 8 & 0x00FF00FF))) {
    throw DataError("a chunk fails its Fletcher-32 checksum");
  }
  return data;
}

// The whole size in 8 bytes and a block's in 4, big-endian; then each block after its stored size.
int64_t decode_lz4(CheckedBytes<damaged_lz4> rest, std::span<char> room, Codecs& codecs) {
  const uint64_t size = rest.take_big(8);
  const uint64_t block_bytes = rest.take_big(4);
  if (size > room.size() || block_bytes == 0) damaged_lz4();
  for (uint64_t at = 0; at < size; at += block_bytes) {
    const std::span<char> block = room.subspan(at, std::min(block_bytes, size - at));
    const std::string_view stored = rest.take(rest.take_big(4));
    if (stored.size() == block.size()) {
      stored.copy(block.data(), block.size());
    } else {
      codecs.decode_start(Codec::kLz4, stored, block, std::ssize(block));
    }
  }
  return static_cast<int64_t>(size);
}

int64_t decode(const Filter& filter, std::string_view stored, std::span<char> room,
               Scratch& scratch) {
  switch (filter.id) {
    case Filter::kDeflate:
      return scratch.codecs.decode(Codec::kZlib, stored, room);
    case Filter::kZstd:
      return scratch.codecs.decode(Codec::kZstd, stored, room);
    case Filter::kLzf:
      return scratch.codecs.decode(Codec::kLzf, stored, room);
    case Filter::kLz4:
      return decode_lz4(CheckedBytes<damaged_lz4>(stored), room, scratch.codecs);
    case Filter::kShuffle:
      if (stored.size() > room.size() || filter.shuffled_bytes() == 0) damaged(filter.name);
      unshuffle_all(stored, filter.shuffled_bytes(), room.data());
      return std::ssize(stored);
    default:
      const blosc::Chunk chunk(stored);
      if (chunk.size() > std::ssize(room)) damaged(filter.name);
      chunk.decode(room.data(), scratch);
      return chunk.size();
  }
}

}  // namespace

uint32_t fletcher32(std::string_view bytes) {
  const auto fold = [](uint64_t sum) { return sum == 0 ? 0 : ((sum - 1) % 0xFFFF) + 1; };
  const auto byte = [&](size_t at) -> uint32_t { return static_cast<uint8_t>(bytes[at]); };
  uint64_t words = 0;
  uint64_t sums = 0;
  for (size_t at = 0; at + 1 < bytes.size(); words = fold(words), sums = fold(sums)) {
    for (const size_t end = std::min(at + (1 << 20), bytes.size() - 1); at < end; at += 2) {
      sums += words += byte(at) << 8 | byte(at + 1);
    }
  }
  if (bytes.size() % 2 == 1) sums += words += byte(bytes.size() - 1) << 8;
  return fold(sums) << 16 | fold(words);
}

bool Filter::is_known() const {
  constexpr std::array kKnown = {kDeflate, kShuffle, kFletcher32, kLzf,
                                 kBlosc,   kLz4,     kZstd,       kBlosc2};
  return std::ranges::count(kKnown, id) > 0;
}

std::string filter_name(int id, std::string_view stated) {
  static const std::map<int, const char*> kNames = {
      {1, "deflate"}, {2, "shuffle"},     {3, "fletcher32"}, {4, "szip"},
      {5, "nbit"},    {6, "scaleoffset"}, {305, "lzo"},      {307, "bzip2"},
      {32000, "lzf"}, {32001, "blosc"},   {32004, "lz4"},    {32008, "bitshuffle"},
      {32013, "zfp"}, {32015, "zstd"},    {32026, "blosc2"}};
  if (const auto found = kNames.find(id); found != kNames.end()) return found->second;
  return stated.empty() ? std::to_string(id) : printable(stated.substr(0, stated.find(';')), 60);
}

std::string_view undo(const Filter& filter, std::string_view stored, std::span<char> room,
                      Scratch& scratch) {
  if (filter.id == Filter::kFletcher32) return check_fletcher32(stored);
  return {room.data(), static_cast<size_t>(decode(filter, stored, room, scratch))};
}

std::string_view undo_all(const StoredChunk& stored, std::span<const Filter> filters, int64_t size,
                          Scratch& scratch, std::span<ScratchBuffer, 2> rooms) {
  std::string_view bytes = stored.bytes;
  size_t spare = 1;
  for (size_t i = filters.size(); i-- > 0;) {
    if ((stored.skipped_filters >> i & 1) != 0) continue;
    if (filters[i].id == Filter::kBlosc2 || !filters[i].is_known())
      fail<DataError>("it needs the HDF5 filter {}", filters[i].name);
    const std::span<char> room = rooms[spare].get(room_to_undo(i, size));
    bytes = undo(filters[i], bytes, room, scratch);
    if (bytes.data() == room.data()) spare = 1 - spare;
  }
  if (std::ssize(bytes) != size) throw DataError("a chunk is damaged: it has the wrong size");
  return bytes;
}

}  // namespace shardsmith::hdf5
