// After its screen descriptor a GIF is a run of extensions and pictures, each of which ends in a
// chain of length-prefixed blocks, and then a trailer.

#include <algorithm>

#include "formats/image/walk.h"

namespace shardsmith::image {
namespace {

uint64_t palette_bytes(uint8_t flags) { return (flags & 0x80) != 0 ? 3U << ((flags & 7) + 1) : 0; }

uint64_t past_blocks(Bytes file, uint64_t at) {
  while (const uint8_t length = file.byte(at++)) at += length;
  return at;
}

}  // namespace

ImageInfo walk_gif(Bytes file) {
  uint64_t width = file.little(6, 2);
  uint64_t height = file.little(8, 2);
  bool has_picture = false;
  for (uint64_t at = 13 + palette_bytes(file.byte(10));;) {
    const uint8_t introducer = file.byte(at++);
    if (introducer == ';') break;
    if (introducer == '!') at = past_blocks(file, at + 1);
    if (introducer != ',') continue;
    if (!has_picture) {
      // Decoders enlarge a screen that is too small for the first picture.
      width = std::max(width, file.little(at, 2) + file.little(at + 4, 2));
      height = std::max(height, file.little(at + 2, 2) + file.little(at + 6, 2));
    }
    has_picture = true;
    at = past_blocks(file, at + 9 + palette_bytes(file.byte(at + 8)) + 1);
  }
  if (!has_picture) throw Malformed("it holds no image");
  return sized(width, height);
}

}  // namespace shardsmith::image
