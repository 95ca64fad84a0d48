// JPEG (ITU T.81, annex B) is a run of markers, 0xFF and a code, most of which lead a segment that
// starts with its length. Thumbnails lie inside segments, so walking by lengths never meets them.
// The coded data after each scan header has no length, but in it 0xFF is always followed by 0x00
// or a restart code, so the search for the next marker crosses it.

#include <optional>

#include "formats/image/jpeg_marker.h"
#include "formats/image/walk.h"

namespace shardsmith::image {
namespace {

using namespace std::string_view_literals;

constexpr uint8_t kStartOfImage = 0xD8;
constexpr uint8_t kEndOfImage = 0xD9;
constexpr uint8_t kStartOfScan = 0xDA;
constexpr uint8_t kNumberOfLines = 0xDC;
constexpr uint8_t kApplication1 = 0xE1;

bool starts_frame(uint8_t code) {
  return code >= 0xC0 && code <= 0xCF && code != 0xC4 && code != 0xC8 && code != 0xCC;
}

ImageInfo walk_segments(Bytes file, bool stops_at_scan) {
  std::optional<Bytes> frame;
  uint64_t late_height = 0;
  bool scanned = false;
  int exif = 0;
  int xmp = 0;
  for (uint64_t at = 2;;) {
    at = find_jpeg_marker(file.view(), at);
    const uint8_t code = file.byte(at + 1);
    at += 2;
    if (code == kEndOfImage) break;
    if (code == kStartOfImage && scanned) throw CutOff();
    // Codes below 0xC0 are reserved. Decoders pass over them as junk.
    if (code == kStartOfImage || code < 0xC0) continue;
    const uint64_t length = file.big(at, 2);
    if (length < 2) continue;
    const Bytes segment = file.part(at + 2, length - 2);
    at += length;
    if (starts_frame(code) && !frame) {
      if (segment.size() < 6) throw Malformed("its frame header is too short");
      frame = segment;
    } else if (code == kStartOfScan) {
      scanned = true;
      if (stops_at_scan && frame && frame->big(1, 2) != 0) break;
    } else if (code == kNumberOfLines && segment.size() >= 2) {
      late_height = segment.big(0, 2);
    } else if (code == kApplication1 && !scanned) {
      if (exif == 0 && segment.view().starts_with("Exif\0"sv)) {
        exif = exif_orientation(segment.view());
      }
      if (xmp == 0 && segment.view().starts_with("http://ns.adobe.com/xap/")) {
        xmp = xmp_orientation(segment.view());
      }
    }
  }
  if (!frame || !scanned) throw Malformed("it holds no image");
  const uint64_t height = frame->big(1, 2);
  ImageInfo info = sized(frame->big(3, 2), height != 0 ? height : late_height);
  info.orientation = chosen_orientation(exif, xmp);
  return info;
}

}  // namespace

ImageInfo walk_jpeg(Bytes file) { return walk_segments(file, false); }
ImageInfo walk_jpeg_header(Bytes file) { return walk_segments(file, true); }

}  // namespace shardsmith::image
