#pragma once

// What the walkers of the single formats share. Each fills in all of ImageInfo but the format.

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/checked_bytes.h"
#include "formats/image/image.h"

namespace shardsmith::image {

/// Thrown for a read past the end of the bytes.
struct CutOff : std::exception {};

/// Thrown for a structure that no valid file has.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] inline void cut_off() { throw CutOff(); }
using Bytes = CheckedBytes<cut_off>;

inline ImageInfo sized(uint64_t width, uint64_t height) {
  if (width == 0 || height == 0 || width > UINT32_MAX || height > UINT32_MAX) {
    throw Malformed("its size is " + std::to_string(width) + " by " + std::to_string(height));
  }
  return {.width = static_cast<int64_t>(width), .height = static_cast<int64_t>(height)};
}

ImageInfo walk_jpeg(Bytes file);
ImageInfo walk_jpeg_header(Bytes file);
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
