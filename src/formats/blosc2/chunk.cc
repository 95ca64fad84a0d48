#include "formats/blosc2/chunk.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "base/shape.h"
#include "formats/blosc2/library.h"
#include "formats/checked_bytes.h"
#include "formats/unshuffle.h"

namespace shardsmith::blosc {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kShortHeaderBytes = 16;

[[noreturn]] void damaged() { throw DataError("a Blosc chunk is damaged or cut off"); }

int64_t int32_at(std::string_view bytes, int64_t at) {
  return CheckedBytes<damaged>(bytes).load<int32_t>(at);
}

// Takes the stream at `at`, which gives `size` bytes.
Chunk::Stream find_stream(std::string_view chunk, int64_t& at, int64_t size) {
  const int64_t stored = int32_at(chunk, at);
  const int64_t start = at + 4;
  at = start + (stored < 0 ? 1 : stored);
  if (at > std::ssize(chunk) || stored < -255 || (stored < 0 && (chunk[start] & 1) == 0)) damaged();
  if (stored <= 0) return {{nullptr, static_cast<char>(-stored)}};
  if (stored == size) return {{&chunk[start], 0}};
  return {{}, chunk.substr(start, stored)};
}

// The same, and if it is compressed, its start goes to `room`.
Plane take_stream(std::string_view chunk, int64_t& at, int64_t size, int64_t needed, Codec codec,
                  char* room, Codecs& codecs) {
  const Chunk::Stream stream = find_stream(chunk, at, size);
  if (stream.compressed.empty()) return stream.plane;
  if (needed > 0)
    codecs.decode_start(codec, stream.compressed, {room, static_cast<size_t>(size)}, needed);
  return {room, 0};
}

// A short plane is over before the processor has seen that it is being read in order.
void prefetch(const char* plane, int64_t begin, int64_t end) {
  constexpr int64_t kLine = 64;
  for (int64_t at = begin; at < std::min(end, begin + (64 * kLine)); at += kLine)
    __builtin_prefetch(plane + at);
}

}  // namespace

Chunk::Chunk(Special special, int64_t bytes, int64_t item_bytes)
    : size_(bytes), item_bytes_(item_bytes), special_(special) {
  if (special != Special::kZeros && special != Special::kUnset && special != Special::kNan)
    damaged();
}

Chunk::Chunk(std::string_view bytes, std::string_view frame)
    : frame_(frame), size_(int32_at(bytes, 4)), block_bytes_(int32_at(bytes, 8)) {
  const int64_t stored = int32_at(bytes, 12);
  const uint8_t flags = bytes[2];
  header_bytes_ = (flags & kLongHeader) == kLongHeader ? kHeaderBytes : kShortHeaderBytes;
  item_bytes_ = static_cast<uint8_t>(bytes[3]);
  if (stored < header_bytes_ || stored > std::ssize(bytes) || size_ < 0 || item_bytes_ == 0)
    damaged();
  bytes_ = bytes.substr(0, stored);
  if (header_bytes_ == kHeaderBytes) special_ = static_cast<Special>(bytes[31] >> 4 & 7);
  if (special_ > Special::kUnset) damaged();
  if (special_ != Special::kNo) return;
  copied_ = (flags & kCopied) != 0 || size_ == 0;
  if (copied_ && stored < header_bytes_ + size_) damaged();
  if (copied_) return;
  if (block_bytes_ <= 0) damaged();
  block_bytes_ = std::min(block_bytes_, size_);
  read_filters();
}

void Chunk::read_filters() {
  const uint8_t version = bytes_[0];
  const uint8_t flags = bytes_[2];
  constexpr std::array kCodecs = {Codec::kBloscLz, Codec::kLz4, Codec::kLzf, Codec::kZlib,
                                  Codec::kZstd};
  if (flags >> 5 == 2) throw DataError("it needs the Blosc codec snappy, which shardsmith lacks");
  foreign_ = flags >> 5 >= kCodecs.size() || version > 5;
  if (!foreign_) codec_ = kCodecs[flags >> 5];
  split_ = (flags & kUnsplit) == 0;
  if (header_bytes_ == kShortHeaderBytes) {
    shuffled_ = (flags & 0x01) != 0;
    entangled_ = (flags & 0x08) != 0;
    foreign_ = foreign_ || entangled_ || (flags & 0x04) != 0;
    // Blosc 1 was writing chunks before it had the flag.
    if (version <= 2) split_ = split_ && item_bytes_ <= 16 && block_bytes_ / item_bytes_ >= 128;
    return;
  }
  for (int slot = 0; slot < (version == 3 ? 5 : 6); ++slot) {
    const uint8_t filter = bytes_[16 + slot];
    const uint8_t meta = bytes_[24 + slot];
    if (filter == kShuffle && meta == 0 && !shuffled_) {
      shuffled_ = true;
    } else if (filter != 0 && filter != kTruncate) {
      foreign_ = true;
      entangled_ =
          entangled_ || (filter != kShuffle && filter != kBitShuffle && filter != kByteDelta);
    }
  }
  constexpr uint8_t kDictionary = 0x01;
  if ((bytes_[31] & 0x80) != 0) throw DataError("it holds Blosc2's timings, and no data");
  // Dictionaries, blocks of varying lengths and plug-in codecs are read only with their chunk.
  entangled_ =
      entangled_ || (bytes_[31] & kDictionary) != 0 || version > 5 || flags >> 5 >= kCodecs.size();
  foreign_ = foreign_ || entangled_;
}

std::string_view Chunk::special_item() const {
  if (special_ == Special::kValue && bytes_.size() > kHeaderBytes)
    return bytes_.substr(kHeaderBytes);
  if (special_ == Special::kNan && item_bytes_ == 4) return "\0\0\xC0\x7F"sv;
  if (special_ == Special::kNan && item_bytes_ == 8) return "\0\0\0\0\0\0\xF8\x7F"sv;
  if (special_ == Special::kValue || special_ == Special::kNan) damaged();
  return "\0"sv;
}

bool Chunk::has_blocks_of(int64_t block_bytes, int64_t item_bytes) const {
  if (special_ != Special::kNo) return item_bytes % std::ssize(special_item()) == 0;
  return copied_ || (!entangled_ && block_bytes_ == std::min(block_bytes, size_));
}

BlockView Chunk::view_own(int64_t block, Wanted bytes, Scratch& scratch) const {
  const int64_t size = std::min(block_bytes_, size_ - (block * block_bytes_));
  const bool split = split_ && size == block_bytes_;
  const int64_t items = size / item_bytes_;
  const bool shuffled = shuffled_ && item_bytes_ > 1;
  const bool has_planes = shuffled && size % item_bytes_ == 0;
  const int64_t needed = divide_up(bytes.end, item_bytes_);
  if (split && size % item_bytes_ != 0) damaged();
  int64_t at = int32_at(bytes_, header_bytes_ + (4 * block));
  char* const room = scratch.block.get(size).data();
  std::vector<Plane>& planes = scratch.planes;
  planes.resize(item_bytes_);
  if (split && has_planes) {
    for (int64_t i = 0; i < item_bytes_; ++i) {
      planes[i] =
          take_stream(bytes_, at, items, needed, codec_, room + (i * items), scratch.codecs);
      if (planes[i].bytes != nullptr) prefetch(planes[i].bytes, bytes.begin / item_bytes_, needed);
    }
    return {.planes = planes};
  }

  const int64_t wanted = has_planes ? size - items + needed : shuffled ? size : bytes.end;
  const int64_t length = split ? items : size;
  const char* whole = room;
  for (int64_t start = 0; start < wanted; start += length) {
    const Plane stream = take_stream(bytes_, at, length, std::min(wanted - start, length), codec_,
                                     room + start, scratch.codecs);
    if (stream.bytes == nullptr) {
      std::memset(room + start, stream.run, length);
    } else if (length == size) {
      whole = stream.bytes;
    } else if (stream.bytes != room + start) {
      std::memcpy(room + start, stream.bytes, length);
    }
  }
  if (!shuffled) return {whole};
  if (!has_planes) {
    char* const plain = scratch.filtered.get(size).data();
    unshuffle_all({whole, static_cast<size_t>(size)}, item_bytes_, plain);
    return {plain};
  }
  for (int64_t i = 0; i < item_bytes_; ++i) planes[i] = {whole + (i * items), 0};
  return {.planes = planes};
}

void Chunk::decode_block(int64_t block, char* out, Scratch& scratch) const {
  const int64_t start = block * block_bytes_;
  const int64_t size = std::min(block_bytes_, size_ - start);
  if (foreign_) return decode_with_library(bytes_, frame_, start, {out, static_cast<size_t>(size)});
  const BlockView view = view_own(block, {0, size}, scratch);
  if (view.planes.empty()) {
    std::memmove(out, view.items, size);
  } else {
    unshuffle(view.planes, 0, {}, {size / item_bytes_, 1, item_bytes_}, out);
  }
}

BlockView Chunk::view(int64_t block, int64_t block_bytes, int64_t item_bytes, Wanted wanted,
                      Scratch& scratch) const {
  if (special_ != Special::kNo) {
    const std::string_view value = special_item();
    const std::span<char> item = scratch.block.get(item_bytes);
    for (size_t at = 0; at < item.size(); at += value.size()) value.copy(&item[at], value.size());
    return {item.data(), true};
  }
  if (copied_) return {bytes_.data() + header_bytes_ + (block * block_bytes)};
  if (!foreign_ && (item_bytes == item_bytes_ || !shuffled_ || item_bytes_ == 1)) {
    return view_own(block, {wanted.begin * item_bytes, wanted.end * item_bytes}, scratch);
  }
  char* const plain = scratch.filtered.get(block_bytes_).data();
  decode_block(block, plain, scratch);
  return {plain};
}

std::vector<Chunk::Stream> Chunk::streams(int64_t block, int64_t block_bytes,
                                          int64_t item_bytes) const {
  if (this->block_bytes() != block_bytes || foreign_ || !split_ || !shuffled_ ||
      item_bytes != item_bytes_ || (block + 1) * block_bytes > size_) {
    return {};
  }
  int64_t at = int32_at(bytes_, header_bytes_ + (4 * block));
  std::vector<Stream> found(item_bytes);
  for (Stream& stream : found) stream = find_stream(bytes_, at, block_bytes / item_bytes);
  return found;
}

void Chunk::add_blocks(std::span<const int64_t> blocks, int64_t block_bytes, int64_t item_bytes,
                       io::MappedReads& reads) const {
  if (special_ != Special::kNo) return;
  if (!has_blocks_of(block_bytes, item_bytes)) return reads.add(bytes_);
  // A writer with threads stores blocks in any order, so one ends at the next greater start.
  std::vector<int64_t> starts = {std::ssize(bytes_)};
  const auto start_of = [&](int64_t block) {
    return copied_ ? header_bytes_ + (block * block_bytes)
                   : int32_at(bytes_, header_bytes_ + (4 * block));
  };
  for (int64_t block = 0; block * block_bytes < size_; ++block) starts.push_back(start_of(block));
  std::ranges::sort(starts);
  for (const int64_t block : blocks) {
    const auto end = std::ranges::upper_bound(starts, start_of(block));
    if (end != starts.end()) reads.add(bytes_, start_of(block), *end - start_of(block));
  }
}

std::string_view Chunk::stored_part(int64_t begin, int64_t end) const {
  if (special_ != Special::kNo || entangled_ || end > size_) return bytes_;
  if (copied_) return bytes_.substr(header_bytes_ + begin, end - begin);
  const auto start_of = [&](int64_t block) {
    return std::clamp<int64_t>(int32_at(bytes_, header_bytes_ + (4 * block)), 0,
                               std::ssize(bytes_));
  };
  int64_t first = std::ssize(bytes_);
  int64_t last = 0;
  for (int64_t block = begin / block_bytes_; block * block_bytes_ < end; ++block) {
    first = std::min(first, start_of(block));
    last = std::max(last, start_of(block));
  }
  int64_t stop = std::ssize(bytes_);
  for (int64_t block = 0; block * block_bytes_ < size_; ++block) {
    if (start_of(block) > last) stop = std::min(stop, start_of(block));
  }
  return bytes_.substr(first, stop - first);
}

void Chunk::decode(char* out, Scratch& scratch) const {
  if (special_ != Special::kNo) {
    const std::string_view value = special_item();
    for (int64_t at = 0; at < size_; at += std::ssize(value)) value.copy(out + at, size_ - at);
  } else if (copied_) {
    bytes_.copy(out, size_, header_bytes_);
  } else if (foreign_) {
    decode_with_library(bytes_, frame_, 0, {out, static_cast<size_t>(size_)});
  } else {
    for (int64_t block = 0; block * block_bytes_ < size_; ++block) {
      decode_block(block, out + (block * block_bytes_), scratch);
    }
  }
}

std::string codec_name(int codec) {
  static const std::map<int, const char*> kNames = {
      {0, "blosclz"}, {1, "lz4"},  {2, "lz4hc"}, {4, "zlib"},       {5, "zstd"},  {32, "ndlz"},
      {33, "zfp"},    {34, "zfp"}, {35, "zfp"},  {36, "openhtj2k"}, {37, "grok"}, {38, "openzl"}};
  return kNames.contains(codec) ? kNames.at(codec) : fmt::format("codec {}", codec);
}

std::string filter_name(int filter) {
  static const std::map<int, const char*> kNames = {
      {kShuffle, "shuffle"}, {kBitShuffle, "bitshuffle"},
      {kDelta, "delta"},     {kTruncate, "trunc_prec"},
      {32, "ndcell"},        {33, "ndmean"},
      {34, "bytedelta"},     {kByteDelta, "bytedelta"},
      {36, "int_trunc"}};
  return kNames.contains(filter) ? kNames.at(filter) : fmt::format("filter {}", filter);
}

}  // namespace shardsmith::blosc
