#include "formats/blosc2/frame_writer.h"

#include <utility>

#include "base/hash.h"

namespace shardsmith::blosc {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kMetalayersStart = 0x57;

// Appends a MessagePack tag and a big-endian number. Blosc2 needs each number in one certain width.
void pack(std::string& out, uint8_t tag, int bytes = 0, int64_t value = 0) {
  out += static_cast<char>(tag);
  while (bytes-- > 0) out += static_cast<char>(value >> (8 * bytes));
}

void pack_binary(std::string& out, std::string_view bytes) {
  pack(out, 0xC6, 4, std::ssize(bytes));
  out += bytes;
}

// `start` is where the result will lie. The header counts one more byte into its index's size.
std::string pack_layers(const std::map<std::string, std::string>& layers, int64_t start,
                        bool in_header) {
  int64_t index_bytes = 6;
  for (const auto& [name, content] : layers) index_bytes += 6 + std::ssize(name);
  std::string out = "\x93";
  pack(out, 0xCD, 2, index_bytes + (in_header ? 1 : 0));
  pack(out, 0xDE, 2, std::ssize(layers));
  for (int64_t offset = start + index_bytes + 4; const auto& [name, content] : layers) {
    if (offset > INT32_MAX) throw UsageError("the attributes are too large for a Blosc2 frame");
    pack(out, 0xA0 + name.size());
    pack(out += name, 0xD2, 4, offset);
    offset += 5 + std::ssize(content);
  }
  pack(out, 0xDC, 2, std::ssize(layers));
  for (const auto& [name, content] : layers) pack_binary(out, content);
  return out;
}

std::string pack_geometry(const Geometry& geometry) {
  const size_t rank = geometry.shape.size();
  std::string out = {'\x97', 0, static_cast<char>(rank)};
  for (const Shape* extents : {&geometry.shape, &geometry.chunks, &geometry.blocks}) {
    const bool wide = extents == &geometry.shape;
    pack(out, 0x90 + rank);
    for (const int64_t extent : *extents) pack(out, wide ? 0xD3 : 0xD2, wide ? 8 : 4, extent);
  }
  const std::string dtype = geometry.dtype.text();
  pack(out += '\0', 0xDB, 4, std::ssize(dtype));
  return out + dtype;
}

std::string pack_trailer(const Attributes& attributes) {
  // So that the index stays within its 16-bit size.
  constexpr size_t kMostNames = 1500;
  std::map<std::string, std::string> layers;
  std::string others;
  int64_t other_count = 0;
  for (const auto& [name, value] : attributes) {
    if (name.size() <= kLongestName && name != kLongNames && layers.size() < kMostNames &&
        name.find('\0') == std::string::npos) {
      layers[name] = copied_chunk(value, 1);
      continue;
    }
    pack(others, 0xDB, 4, std::ssize(name));
    pack_binary(others += name, value);
    ++other_count;
  }
  if (other_count > 0) {
    std::string map;
    pack(map, 0xDF, 4, other_count);
    layers[std::string(kLongNames)] = copied_chunk(map + others, 1);
  }
  std::string out = "\x94\x01" + pack_layers(layers, 2, false);
  pack(out, 0xCE, 4, std::ssize(out) + 23);
  return out.append("\xD8").append(17, '\0');
}

}  // namespace

FrameWriter::FrameWriter(Geometry geometry, Compression compression, bool is_array,
                         const Attributes& attributes)
    : geometry_(std::move(geometry)),
      compression_(std::move(compression)),
      trailer_(pack_trailer(attributes)),
      has_attributes_(!attributes.empty()),
      offsets_(volume(grid_of(geometry_.shape, geometry_.chunks))) {
  std::map<std::string, std::string> layers;
  if (is_array) layers["b2nd"] = pack_geometry(geometry_);
  metalayers_ = pack_layers(layers, kMetalayersStart, true);
}

void FrameWriter::add_chunk(int64_t number, int64_t stored_bytes) {
  offsets_[number] = std::exchange(stored_bytes_, stored_bytes_ + stored_bytes);
}

std::string FrameWriter::ending() const {
  return offsets_.empty() ? trailer_ : copied_chunk(bytes_of(std::span(offsets_)), 8) + trailer_;
}

std::string FrameWriter::header() const {
  const int64_t header_bytes = kMetalayersStart + std::ssize(metalayers_);
  const int64_t index_bytes = offsets_.empty() ? 0 : kHeaderBytes + (8 * std::ssize(offsets_));
  std::string out(
      "\x9E\xA8"
      "b2frame\0"sv);
  pack(out, 0xD2, 4, header_bytes);
  pack(out, 0xCF, 8, header_bytes + stored_bytes_ + index_bytes + std::ssize(trailer_));
  // Version 2 with 64-bit offsets; contiguous; the level and the codec; split by the usual rule.
  out += {'\xA4', 0x12, 0, static_cast<char>(compression_.level << 4 | compression_.codec_number()),
          3};
  pack(out, 0xD3, 8, geometry_.chunk_bytes() * std::ssize(offsets_));
  pack(out, 0xD3, 8, stored_bytes_);
  pack(out, 0xD2, 4, geometry_.dtype.bytes);
  pack(out, 0xD2, 4, geometry_.block_bytes());
  pack(out, 0xD2, 4, geometry_.chunk_bytes());
  for (int threads = 0; threads < 2; ++threads) pack(out, 0xD1, 2, 1);
  pack(out, has_attributes_ ? 0xC3 : 0xC2);
  pack(out, 0xD8, 1, 6);
  return out + compression_.pipeline(geometry_.dtype.bytes) + metalayers_;
}

}  // namespace shardsmith::blosc
