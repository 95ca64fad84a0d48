#pragma once

#include <cstdint>
#include <string_view>

#include "shardsmith/error.h"

namespace shardsmith {

struct ImageInfo {
  /// JPEG, PNG, GIF, WEBP, BMP, TIFF, AVIF or HEIC. The text is static.
  std::string_view format;
  /// Of the main picture as it is stored, after a HEIF file's crop and before any turn.
  int64_t width = 0;
  int64_t height = 0;
  /// How to turn it for display, as in EXIF: 1 (as stored) to 8.
  int orientation = 1;
  /// Known only for PNG and WebP.
  bool is_animated = false;
  /// Known only for PNG.
  bool has_16_bits = false;
};

struct ImageSize {
  int64_t width = 0;
  int64_t height = 0;
};

/// Whether EXIF's orientation exchanges width and height.
constexpr bool swaps_sides(int64_t orientation) { return orientation >= 5 && orientation <= 8; }

inline ImageSize upright_size(const ImageInfo& info) {
  if (swaps_sides(info.orientation)) return {info.height, info.width};
  return {info.width, info.height};
}

class BadImage : public DataError {
 public:
  BadImage(std::string_view short_kind, const std::string& reason)
      : DataError(reason), kind(short_kind) {}
  /// "not an image", "cut off", "damaged" or "too many pixels". The text is static.
  std::string_view kind;
};

/// Finds the format by content, and walks the file's structure far enough to see that all of it is
/// there. It decodes no pixel. Throws BadImage.
ImageInfo probe_image(std::string_view file);

/// The same, but it does not read a JPEG's coded data, and so may miss that the file is cut off.
ImageInfo probe_header(std::string_view file);

/// Whether a file's first kImageSignatureBytes are those of a known format.
bool has_image_signature(std::string_view head);
constexpr size_t kImageSignatureBytes = 64;

/// Whether this extension, in lower case and without its dot, is one that images carry.
bool is_image_extension(std::string_view extension);

}  // namespace shardsmith
