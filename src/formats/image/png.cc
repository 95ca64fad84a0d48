// After its signature a PNG is a run of chunks: length, type, data, CRC. IEND is the last.

#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "formats/image/walk.h"

namespace shardsmith::image {
namespace {

// Metadata is inflated only to find an orientation, so a prefix will do.
std::string inflate_prefix(std::string_view deflated) {
  std::string text(256 << 10, '\0');
  uLongf length = text.size();
  uncompress(reinterpret_cast<Bytef*>(text.data()), &length,
             reinterpret_cast<const Bytef*>(deflated.data()), deflated.size());
  text.resize(std::min<size_t>(length, text.size()));
  return text;
}

// The text of a tEXt, zTXt or iTXt chunk, given what follows its keyword.
std::string chunk_text(std::string_view type, std::string_view rest) {
  if (type == "tEXt" || rest.size() < 2) return std::string(rest);
  if (type == "zTXt") return inflate_prefix(rest.substr(1));
  const bool compressed = rest[0] != 0;
  rest.remove_prefix(2);
  for (int field = 0; field < 2; ++field) rest.remove_prefix(rest.find('\0') + 1);
  return compressed ? inflate_prefix(rest) : std::string(rest);
}

// ImageMagick writes EXIF as a line of name, a line of length, and then lines of hex digits.
std::string raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) text.remove_prefix(text.find('\n') + 1);
  std::string digits(text);
  std::erase(digits, '\n');
  std::string bytes;
  for (size_t i = 0; i + 1 < digits.size(); i += 2) {
    uint8_t byte = 0;
    std::from_chars(&digits[i], &digits[i + 2], byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

ImageInfo walk_png(Bytes file) {
  std::optional<ImageInfo> info;
  bool has_pixels = false;
  int exif = 0;
  int xmp = 0;
  // Each kind of text is read once, so that a file full of them stays quick.
  bool read_profile = false;
  bool read_xmp = false;
  for (uint64_t at = 8;;) {
    const uint64_t length = file.big(at, 4);
    const std::string_view type = file.text(at + 4, 4);
    const Bytes chunk = file.part(at + 8, length);
    file.require(at + 8 + length, 4);
    at += 12 + length;
    if (type == "IEND") break;
    if (type == "IHDR" && !info && length >= 13) {
      info = sized(chunk.big(0, 4), chunk.big(4, 4));
      info->has_16_bits = chunk.byte(8) == 16;
    }
    if (type == "IDAT") has_pixels = true;
    if (type == "acTL" && info && length >= 4) info->is_animated = chunk.big(0, 4) > 1;
    if (type == "eXIf") exif = exif_orientation(chunk.view());
    if (type != "tEXt" && type != "zTXt" && type != "iTXt") continue;
    const size_t end = chunk.view().find('\0');
    const std::string_view keyword = chunk.view().substr(0, end);
    const std::string_view rest = chunk.view().substr(end + 1);
    if (keyword == "XML:com.adobe.xmp" && !std::exchange(read_xmp, true)) {
      xmp = xmp_orientation(chunk_text(type, rest));
    }
    if (keyword == "Raw profile type exif" && exif == 0 && !std::exchange(read_profile, true)) {
      exif = exif_orientation(raw_profile(chunk_text(type, rest)));
    }
  }
  if (!info || !has_pixels) throw Malformed("it holds no image");
  info->orientation = chosen_orientation(exif, xmp);
  return *info;
}

}  // namespace shardsmith::image
