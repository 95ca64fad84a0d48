#pragma once

// The libraries for single formats. Damage is a BadImage. The caller has probed the file, and has
// checked its number of pixels.

#include <string>
#include <string_view>

#include "formats/image/image.h"
#include "formats/image/pixels/pixels.h"

namespace shardsmith::image {

struct DecodeRequest {
  std::string_view file;
  const ImageInfo& info;
  /// The result covers at least this part of the reduced picture.
  Region region;
  /// 1, or for JPEG also 2 or 4. The reduced picture's sides are rounded up.
  int reduction = 1;
  bool wants_profile = false;
};

Pixels decode_jpeg(const DecodeRequest& request, Colours& colours);
Pixels decode_png(const DecodeRequest& request, Colours& colours);
Pixels decode_webp(const DecodeRequest& request, Colours& colours);
StoredValues decode_png_values(std::string_view file, const ImageInfo& info);

/// `exif` is a TIFF structure, or empty.
std::string encode_jpeg(const Pixels& pixels, const Colours& colours, int quality,
                        std::string_view exif);
std::string encode_png(const StoredValues& picture, std::string_view profile,
                       std::string_view exif);

[[noreturn]] void fail_decoding(const ImageInfo& info, std::string_view cause);

/// A file with two headers could show the library another size than the one that was checked.
void require_size(const ImageInfo& info, int64_t width, int64_t height);

}  // namespace shardsmith::image
