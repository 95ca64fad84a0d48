// A WebP (RFC 9649) is a RIFF file: a total length, then chunks of type, length and data, padded
// to even. The size is in VP8X if there is one, else in the header of the coded picture.

#include <optional>

#include "formats/image/walk.h"

namespace shardsmith::image {
namespace {

ImageInfo picture_size(std::string_view type, Bytes chunk) {
  if (type == "VP8X") return sized(1 + chunk.little(4, 3), 1 + chunk.little(7, 3));
  if (type == "VP8 " && chunk.text(3, 3) == "\x9D\x01\x2A") {
    return sized(chunk.little(6, 2) & 0x3FFF, chunk.little(8, 2) & 0x3FFF);
  }
  if (type == "VP8L" && chunk.byte(0) == 0x2F) {
    const uint64_t bits = chunk.little(1, 4);
    return sized(1 + (bits & 0x3FFF), 1 + (bits >> 14 & 0x3FFF));
  }
  throw Malformed("it does not start with an image header");
}

}  // namespace

ImageInfo walk_webp(Bytes file) {
  const Bytes riff = file.part(8, file.little(4, 4));
  std::optional<ImageInfo> info;
  bool has_picture = false;
  int exif = 0;
  int xmp = 0;
  for (uint64_t at = 4; at + 8 <= riff.size();) {
    const std::string_view type = riff.text(at, 4);
    const Bytes chunk = riff.part(at + 8, riff.little(at + 4, 4));
    at += 8 + chunk.size() + (chunk.size() % 2);
    if (!info) info = picture_size(type, chunk);
    if (type == "VP8 " || type == "VP8L" || type == "ANMF") has_picture = true;
    if (type == "ANMF") info->is_animated = true;
    if (type == "EXIF") exif = exif_orientation(chunk.view());
    if (type == "XMP ") xmp = xmp_orientation(chunk.view());
  }
  if (!info || !has_picture) throw Malformed("it holds no image");
  info->orientation = chosen_orientation(exif, xmp);
  return *info;
}

}  // namespace shardsmith::image
