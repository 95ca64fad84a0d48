#pragma once

// What the walkers of the single formats share. Each fills in all of ImageInfo but the format.

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/image/image.h"

namespace shardsmith::image {

/// Thrown for a read past the end of the bytes.
struct CutOff : std::exception {};

/// Thrown for a structure that no valid file has.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Bytes that are read at checked positions.
class Bytes {
 public:
  explicit Bytes(std::string_view bytes) : bytes_(bytes) {}

  uint64_t size() const { return bytes_.size(); }
  std::string_view view() const { return bytes_; }

  void require(uint64_t at, uint64_t length) const {
    if (at > size() || length > size() - at) throw CutOff();
  }
  std::string_view text(uint64_t at, uint64_t length) const {
    require(at, length);
    return bytes_.substr(at, length);
  }
  Bytes part(uint64_t at, uint64_t length) const { return Bytes(text(at, length)); }
  Bytes from(uint64_t at) const { return part(at, size() - at); }

  uint8_t byte(uint64_t at) const { return text(at, 1)[0]; }
  uint64_t big(uint64_t at, uint64_t width) const {
    uint64_t value = 0;
    for (const char c : text(at, width)) value = value << 8 | static_cast<uint8_t>(c);
    return value;
  }
  uint64_t little(uint64_t at, uint64_t width) const {
    return width == 0 ? 0 : __builtin_bswap64(big(at, width)) >> (64 - (8 * width));
  }

 private:
  std::string_view bytes_;
};

inline ImageInfo sized(uint64_t width, uint64_t height) {
  if (width == 0 || height == 0 || width > UINT32_MAX || height > UINT32_MAX) {
    throw Malformed("its size is " + std::to_string(width) + " by " + std::to_string(height));
  }
  return {
      .format = {}, .width = static_cast<int64_t>(width), .height = static_cast<int64_t>(height)};
}

ImageInfo walk_jpeg(Bytes file);
ImageInfo walk_png(Bytes file);
ImageInfo walk_gif(Bytes file);
ImageInfo walk_webp(Bytes file);
ImageInfo walk_bmp(Bytes file);
ImageInfo walk_tiff(Bytes file);
ImageInfo walk_heif(Bytes file);

/// The orientation that metadata states, or 0. Damaged metadata states none.
int exif_orientation(std::string_view exif);
int xmp_orientation(std::string_view xmp);

/// EXIF wins over XMP, as in Pillow.
inline int chosen_orientation(int exif, int xmp) {
  if (exif != 0) return exif;
  return xmp != 0 ? xmp : 1;
}

}  // namespace shardsmith::image
