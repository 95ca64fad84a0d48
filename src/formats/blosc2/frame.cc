#include "formats/blosc2/frame.h"

#include <algorithm>

#include "base/json_text.h"
#include "formats/checked_bytes.h"

namespace shardsmith::blosc {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kMostAttributeBytes = 256 << 20;

[[noreturn]] void damaged_frame() { throw DataError("its Blosc2 frame is damaged or cut off"); }

// Takes values of the little MessagePack that the headers are made of.
class Unpacker : public CheckedBytes<damaged_frame> {
 public:
  using CheckedBytes::CheckedBytes;

  int64_t integer() {
    const uint8_t tag = take(1)[0];
    if (tag < 0x80) return tag;
    if (tag < 0xCC || tag > 0xD3) damaged_frame();
    const int bytes = 1 << (tag & 3);
    const int unused = tag >= 0xD0 ? 64 - (8 * bytes) : 0;
    return static_cast<int64_t>(take_big(bytes) << unused) >> unused;
  }

  /// A string or binary value.
  std::string_view bytes() {
    const uint8_t tag = take(1)[0];
    if (tag >> 5 == 5) return take(tag & 31);
    if (tag >= 0xC4 && tag <= 0xC6) return take(take_big(1 << (tag - 0xC4)));
    if (tag < 0xD9 || tag > 0xDB) damaged_frame();
    return take(take_big(1 << (tag - 0xD9)));
  }

  /// Of an array or a map.
  int64_t length() {
    const uint8_t tag = take(1)[0];
    // Blosc2 writes an array of sixteen with the short form's tag plus 16.
    if (tag == 0xA0) return 16;
    if (tag >> 5 == 4) return tag & 15;
    if (tag < 0xDC || tag > 0xDF) damaged_frame();
    return static_cast<int64_t>(take_big(2 << (tag & 1)));
  }
};

// A map from each name to the offset, in `area`, of its content.
std::map<std::string_view, std::string_view> read_layers(Unpacker& in, std::string_view area) {
  in.length();
  in.integer();
  std::map<std::string_view, std::string_view> layers;
  for (int64_t count = in.length(); count > 0; --count) {
    const std::string_view name = in.bytes();
    Unpacker content(area);
    content.take(in.integer());
    layers[name] = content.bytes();
  }
  return layers;
}

Shape read_extents(Unpacker& in, int64_t rank) {
  if (rank > static_cast<int64_t>(kMostAxes) || in.length() != rank) damaged_frame();
  Shape extents(rank);
  for (int64_t& extent : extents) extent = in.integer();
  return extents;
}

}  // namespace

bool starts_frame(std::string_view head) {
  return head.size() >= 10 && head.substr(2, 8) == "b2frame\0"sv;
}

Frame::Frame(std::string_view bytes) {
  if (!starts_frame(bytes)) damaged_frame();
  Unpacker in(bytes.substr(10));
  const int64_t header_bytes = in.integer();
  bytes_ = Unpacker(bytes).take(in.integer());
  const std::string_view flags = in.bytes();
  if (flags.size() != 4) damaged_frame();
  if ((flags[0] & 15) > 3) {
    fail<DataError>("its Blosc2 frame has version {}, which is newer than shardsmith reads",
                    flags[0] & 15);
  }
  if (flags[1] != 0) throw DataError("it is the index of a sparse Blosc2 frame, which is a folder");
  size_ = in.integer();
  const int64_t stored = in.integer();
  item_bytes_ = in.integer();
  in.integer();
  chunk_bytes_ = in.integer();
  in.take(9);  // Counts of threads, whether there are attributes, and the pipeline's tag.
  const std::string_view pipeline = in.take(16);
  filters_ = pipeline.substr(0, 6);
  codec_ = (flags[2] & 15) == 6 ? static_cast<uint8_t>(pipeline[6]) : flags[2] & 15;

  Unpacker parts(bytes_);
  metalayers_ = read_layers(in, parts.take(header_bytes));
  chunks_ = parts.take(stored);
  if (size_ < 0 || item_bytes_ <= 0) damaged_frame();
  for (const char* name : {"b2nd", "caterva"}) {
    if (!geometry_ && has_metalayer(name)) read_geometry(metalayers_[name]);
  }
  if (size_ > 0) read_offsets(parts.view());
  if (geometry_ && volume(geometry_->shape) > 0 &&
      (volume(grid_of(geometry_->shape, geometry_->chunks)) != chunk_count() ||
       geometry_->chunk_bytes() != chunk_bytes_)) {
    throw DataError("its shape does not agree with its chunks");
  }
}

void Frame::read_geometry(std::string_view metalayer) {
  Unpacker in(metalayer);
  const int64_t entries = in.length();
  in.integer();
  const int64_t rank = in.integer();
  Geometry found{read_extents(in, rank), read_extents(in, rank), read_extents(in, rank)};
  // Where no type is stated, or one of another size, only the size is known.
  found.dtype = {entries > 6 ? 'V' : 'S', item_bytes_};
  if (entries > 6 && in.integer() == 0) {
    Dtype stated = parse_dtype(in.bytes());
    // Older writers gave 1 as the size of an item that is too large for a chunk's header.
    if (stated.bytes == item_bytes_ || (stated.bytes > 255 && item_bytes_ == 1))
      found.dtype = std::move(stated);
  }
  if (volume(found.shape, found.dtype.bytes) > 0 &&
      (volume(found.chunks) == 0 || volume(found.blocks) == 0)) {
    damaged_frame();
  }
  geometry_ = std::move(found);
}

void Frame::read_offsets(std::string_view index) {
  const Chunk chunk(index);
  const int64_t count = chunk.size() / 8;
  if (chunk.size() % 8 != 0 || (chunk_bytes_ > 0 && count != divide_up(size_, chunk_bytes_))) {
    damaged_frame();
  }
  if (count > kMostChunks) throw DataError("it has more chunks than the limit of 67 million");
  offsets_.resize(count + (kDecodingSlack / 8));
  chunk.decode(reinterpret_cast<char*>(offsets_.data()), *Scratch::borrow());
  offsets_.resize(count);
}

std::pair<int64_t, int64_t> Frame::chunks_area(std::string_view head) {
  Unpacker in(head.substr(10));
  const int64_t header_bytes = in.integer();
  in.integer();
  in.bytes();
  in.integer();
  return {header_bytes, in.integer()};
}

Chunk Frame::chunk_in(std::string_view bytes) const {
  const Chunk found(bytes, bytes_);
  if (geometry_ && found.size() != chunk_bytes_) damaged_frame();
  return found;
}

Chunk Frame::chunk(int64_t number) const {
  const int64_t offset = offsets_[number];
  if (offset >= std::ssize(chunks_) || (offset < 0 && chunk_bytes_ <= 0)) damaged_frame();
  if (offset >= 0) return chunk_in(chunks_.substr(offset));
  const Chunk found(static_cast<Special>(offset >> 56 & 7),
                    std::min(chunk_bytes_, size_ - (number * chunk_bytes_)), item_bytes_);
  if (geometry_ && found.size() != chunk_bytes_) damaged_frame();
  return found;
}

std::string_view Frame::chunk_header(int64_t number) const {
  if (!geometry_ || offsets_[number] < 0 || offsets_[number] >= std::ssize(chunks_)) return "";
  const int64_t blocks = chunk_bytes_ / geometry_->block_bytes();
  return chunks_.substr(offsets_[number], kHeaderBytes + (4 * blocks));
}

Attributes Frame::attributes() const {
  // The trailer's length comes before an 18-byte fingerprint.
  const int64_t length =
      Unpacker(bytes_.substr(std::max<size_t>(bytes_.size(), 23) - 23)).integer();
  if (length < 0 || length > std::ssize(bytes_)) damaged_frame();
  const std::string_view trailer = bytes_.substr(bytes_.size() - length);
  Unpacker in(trailer);
  Attributes attributes;
  if (in.length() < 4) return attributes;
  in.integer();
  int64_t total = 0;
  for (const auto& [name, stored] : read_layers(in, trailer)) {
    const Chunk chunk(stored);
    total += chunk.size();
    if (total > kMostAttributeBytes) throw DataError("its attributes pass the limit of 256 MiB");
    std::string value(chunk.size() + kDecodingSlack, '\0');
    chunk.decode(value.data(), *Scratch::borrow());
    value.resize(chunk.size());
    if (name != kLongNames) {
      attributes[as_utf8(name)] = std::move(value);
      continue;
    }
    Unpacker entries(value);
    for (int64_t count = entries.length(); count > 0; --count) {
      const std::string long_name = as_utf8(entries.bytes());
      attributes[long_name] = entries.bytes();
    }
  }
  return attributes;
}

}  // namespace shardsmith::blosc
