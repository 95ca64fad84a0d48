#include <arrow/util/compression.h>
#include <libdeflate.h>

#include "base/arrow_status.h"
#include "formats/blosc2/chunk.h"
#include "formats/checked_bytes.h"
#include "formats/hdf5/filters.h"
#include "formats/numpy/byte_order.h"
#include "formats/zarr/crc32c.h"
#include "formats/zarr/numbers.h"
#include "formats/zarr/steps.h"

namespace shardsmith::zarr {
namespace {

[[noreturn]] void wrong_length() { throw DataError("it is cut off, or does not have its size"); }
using StoredBytes = CheckedBytes<wrong_length>;

std::string_view without_checksum(const Step& step, StoredBytes stored) {
  const std::string_view data = stored.text(step.is_at_start ? 4 : 0, stored.size() - 4);
  const uint32_t sum = step.kind == Step::kCrc32c  ? crc32c(data)
                       : step.kind == Step::kCrc32 ? libdeflate_crc32(0, data.data(), data.size())
                       : step.kind == Step::kAdler32
                           ? libdeflate_adler32(1, data.data(), data.size())
                           : hdf5::fletcher32(data);
  if (sum != stored.load<uint32_t>(step.is_at_start ? 0 : data.size()))
    fail<DataError>("it fails its {} checksum", step.name);
  return data;
}

int64_t decode_bz2(std::string_view stored, std::span<char> room) {
  const auto decoder =
      unwrap(unwrap(arrow::util::Codec::Create(arrow::Compression::BZ2))->MakeDecompressor());
  // The slack lets it reach the end of a stream that fills the room.
  const auto done =
      decoder->Decompress(std::ssize(stored), reinterpret_cast<const uint8_t*>(stored.data()),
                          std::ssize(room) + 1, reinterpret_cast<uint8_t*>(room.data()));
  if (!done.ok() || !decoder->IsFinished() || done->bytes_written > std::ssize(room))
    throw DataError("compressed data is damaged");
  return done->bytes_written;
}

// The first byte says how many bits of the last are padding.
int64_t unpack_bits(StoredBytes stored, std::span<char> room) {
  const uint64_t count = (8 * (stored.size() - 1)) - stored.byte(0);
  if (count > room.size()) wrong_length();
  for (uint64_t i = 0; i < count; ++i)
    room[i] = static_cast<char>(stored.byte(1 + (i / 8)) >> (7 - (i % 8)) & 1);
  return static_cast<int64_t>(count);
}

int64_t undo_arithmetic(const Step& step, std::string_view stored, std::span<char> room) {
  const int64_t size = std::ssize(stored) / step.coded.bytes * step.plain.bytes;
  if (size > std::ssize(room) || stored.size() % step.coded.bytes != 0) wrong_length();
  if (step.kind == Step::kDelta) {
    accumulate_items(stored, step.coded, step.plain, room.data());
  } else if (step.kind == Step::kScale) {
    unscale_items(stored, step.coded, step.scale, step.offset, step.plain, room.data());
  } else {
    cast_items(stored, step.coded, step.plain, room.data());
  }
  return size;
}

// Returns how much of the room it has filled.
int64_t undo_step(const Step& step, std::string_view stored, std::span<char> room,
                  Scratch& scratch) {
  switch (step.kind) {
    case Step::kBlosc: {
      const blosc::Chunk chunk(stored);
      if (chunk.size() > std::ssize(room)) wrong_length();
      chunk.decode(room.data(), scratch);
      return chunk.size();
    }
    case Step::kZstd:
      return scratch.codecs.decode(Codec::kZstd, stored, room);
    case Step::kGzip:
      return scratch.codecs.decode(Codec::kGzip, stored, room);
    case Step::kZlib:
      return scratch.codecs.decode(Codec::kZlib, stored, room);
    case Step::kLz4: {
      const auto size = StoredBytes(stored).load<uint32_t>(0);
      if (scratch.codecs.decode(Codec::kLz4, stored.substr(4), room) != size) wrong_length();
      return size;
    }
    case Step::kBz2:
      return decode_bz2(stored, room);
    case Step::kPackBits:
      return unpack_bits(StoredBytes(stored), room);
    case Step::kShuffle:
      if (stored.size() > room.size()) wrong_length();
      unshuffle_all(stored, step.width, room.data());
      return std::ssize(stored);
    case Step::kSwap:
      if (stored.size() > room.size()) wrong_length();
      swap_words(room.first(stored.copy(room.data(), room.size())), step.width);
      return std::ssize(stored);
    default:
      return undo_arithmetic(step, stored, room);
  }
}

}  // namespace

std::string_view Steps::undo(std::string_view stored, Scratch& scratch,
                             std::span<ScratchBuffer, 2> rooms, size_t kept) const {
  for (size_t i = all.size(), used = 0; i-- > kept;) {
    const Step& step = all[i];
    if (step.is_checksum()) {
      stored = without_checksum(step, StoredBytes(stored));
    } else {
      const std::span<char> room = rooms[used++ % 2].get(step.plain_bytes);
      stored = {room.data(), static_cast<size_t>(undo_step(step, stored, room, scratch))};
    }
  }
  return stored;
}

}  // namespace shardsmith::zarr
