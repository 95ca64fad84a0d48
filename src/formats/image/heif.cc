// AVIF and HEIC share one container (ISO/IEC 23008-12): nested boxes of length, type and body. In
// `meta`, `pitm` names the main item, `ipma` ties items to the properties in `ipco`, and `iloc`
// says where each item's bytes are. Thumbnails, tiles and alpha planes are other items.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "formats/image/walk.h"

namespace shardsmith::image {
namespace {

struct Box {
  std::string_view type;
  Bytes body;
};

std::vector<Box> boxes_in(Bytes bytes) {
  std::vector<Box> boxes;
  for (uint64_t at = 0; at + 8 <= bytes.size();) {
    uint64_t length = bytes.big(at, 4);
    const uint64_t header = length == 1 ? 16 : 8;
    if (length == 1) length = bytes.big(at + 8, 8);
    if (length == 0) length = bytes.size() - at;
    if (length < header) throw Malformed("a box is shorter than its header");
    boxes.push_back({bytes.text(at + 4, 4), bytes.part(at + header, length - header)});
    at += length;
  }
  return boxes;
}

std::optional<Bytes> find(const std::vector<Box>& boxes, std::string_view type) {
  for (const Box& box : boxes) {
    if (box.type == type) return box.body;
  }
  return std::nullopt;
}

Bytes need(const std::vector<Box>& boxes, std::string_view type) {
  const std::optional<Bytes> body = find(boxes, type);
  if (!body) throw Malformed("it has no " + std::string(type) + " box");
  return *body;
}

// Reads the fields of a box that starts with a version and flags.
class Fields {
 public:
  explicit Fields(Bytes body) : body_(body) {}
  uint8_t version() const { return body_.byte(0); }
  uint64_t flags() const { return body_.big(1, 3); }
  uint64_t next(uint64_t width) {
    if (width > 8) throw Malformed("a field is too wide");
    at_ += width;
    return body_.big(at_ - width, width);
  }

 private:
  Bytes body_;
  uint64_t at_ = 4;
};

void require_items(Fields iloc, Bytes file) {
  const uint64_t widths = iloc.next(2);
  const uint64_t id_width = iloc.version() < 2 ? 2 : 4;
  const uint64_t offset_width = widths >> 12;
  const uint64_t length_width = widths >> 8 & 15;
  for (uint64_t items = iloc.next(id_width); items > 0; --items) {
    iloc.next(id_width);
    const bool in_file = iloc.version() == 0 || (iloc.next(2) & 15) == 0;
    const bool in_this_file = iloc.next(2) == 0 && in_file;
    const uint64_t base = iloc.next(widths >> 4 & 15);
    uint64_t extents = iloc.next(2);
    if (offset_width + length_width == 0 && extents > 1) throw Malformed("its extents are empty");
    for (; extents > 0; --extents) {
      if (iloc.version() > 0) iloc.next(widths & 15);
      const uint64_t offset = iloc.next(offset_width);
      const uint64_t length = iloc.next(length_width);
      if (in_this_file) file.from(base).require(offset, length);
    }
  }
}

std::vector<Box> properties_of(uint64_t item, const std::vector<Box>& iprp) {
  const std::vector<Box> all = boxes_in(need(iprp, "ipco"));
  std::vector<Box> properties;
  for (const Box& box : iprp) {
    if (box.type != "ipma") continue;
    Fields ipma(box.body);
    const bool wide = (ipma.flags() & 1) != 0;
    for (uint64_t entries = ipma.next(4); entries > 0; --entries) {
      const uint64_t owner = ipma.next(ipma.version() < 1 ? 2 : 4);
      for (uint64_t count = ipma.next(1); count > 0; --count) {
        const uint64_t number = wide ? ipma.next(2) & 0x7FFF : ipma.next(1) & 0x7F;
        if (owner == item && number >= 1 && number <= all.size()) {
          properties.push_back(all[number - 1]);
        }
      }
    }
  }
  return properties;
}

// `clap` holds four fractions: the width and height to keep, and how far their centre lies to the
// right of the picture's and below it. What lies outside the picture is not kept.
int64_t cropped(int64_t extent, Bytes clap, uint64_t axis) {
  const auto fraction = [&](uint64_t at) {
    const uint64_t denominator = clap.big(at + 4, 4);
    if (denominator == 0) throw Malformed("its crop divides by zero");
    return static_cast<int32_t>(clap.big(at, 4)) / static_cast<double>(denominator);
  };
  const int64_t kept = std::llround(fraction(8 * axis));
  const auto first = static_cast<int64_t>(
      std::floor(fraction(16 + (8 * axis)) + (static_cast<double>(extent - kept) / 2)));
  const int64_t within = std::min(first + kept, extent) - std::max<int64_t>(first, 0);
  if (within <= 0) throw Malformed("its crop keeps nothing");
  return within;
}

// The properties act in their order. `clap` crops, `irot` turns the picture anticlockwise, and
// `imir` swaps top and bottom (0) or left and right (1). The last two take the place of EXIF's
// orientation.
ImageInfo transformed(ImageInfo info, const std::vector<Box>& properties) {
  // So far the picture has had these quarter turns, and then perhaps left and right swapped.
  unsigned turns = 0;
  bool mirrored = false;
  for (const auto& [type, body] : properties) {
    if (type == "clap") {
      info.width = cropped(info.width, body, turns % 2);
      info.height = cropped(info.height, body, 1 - (turns % 2));
    } else if (type == "irot") {
      turns += (mirrored ? 3 : 1) * (body.byte(0) & 3);
    } else if (type == "imir") {
      turns += (body.byte(0) & 1) == 0 ? 2 : 0;
      mirrored = !mirrored;
    }
  }
  constexpr std::array<std::array<int, 4>, 2> kOrientations = {{{1, 8, 3, 6}, {2, 7, 4, 5}}};
  info.orientation = kOrientations[mirrored ? 1 : 0][turns % 4];
  return info;
}

// A sequence may have no still item. Its track header ends in the size, as 16.16 fixed point.
ImageInfo track_size(Bytes moov) {
  const Bytes header = need(boxes_in(need(boxes_in(moov), "trak")), "tkhd");
  return sized(header.big(header.size() - 8, 2), header.big(header.size() - 4, 2));
}

}  // namespace

ImageInfo walk_heif(Bytes file) {
  const std::vector<Box> top = boxes_in(file);
  const auto meta_box = find(top, "meta");
  const auto moov = find(top, "moov");
  if ((!meta_box && !moov) || (moov && !find(top, "mdat"))) throw CutOff();
  const std::vector<Box> meta = meta_box ? boxes_in(meta_box->from(4)) : std::vector<Box>();
  if (moov && !find(meta, "pitm")) return track_size(*moov);

  require_items(Fields(need(meta, "iloc")), file);
  Fields pitm(need(meta, "pitm"));
  const std::vector<Box> properties =
      properties_of(pitm.next(pitm.version() == 0 ? 2 : 4), boxes_in(need(meta, "iprp")));
  const Bytes extent = need(properties, "ispe");
  return transformed(sized(extent.big(4, 4), extent.big(8, 4)), properties);
}

}  // namespace shardsmith::image
