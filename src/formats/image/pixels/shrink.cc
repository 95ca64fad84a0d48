#include "formats/image/pixels/shrink.h"

#include <algorithm>

#include "formats/image/pixels/codecs.h"

namespace shardsmith {
namespace {

constexpr int kStoredQuality = 95;
constexpr int kThumbnailQuality = 80;

image::View view_within(int64_t width, int64_t height, int64_t side) {
  const int64_t longer = std::max({width, height, side});
  const auto axis = [&](int64_t extent) {
    const int64_t size = ((extent * side) + (longer / 2)) / longer;
    return image::ViewAxis::whole(extent, std::max<int64_t>(size, 1));
  };
  return {axis(width), axis(height)};
}

// A big-endian TIFF header, and a directory whose one entry is the tag 0x0112, of one SHORT.
std::string exif_with_orientation(int orientation) {
  if (orientation == 1) return {};
  std::string exif("MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0\0", 26);
  exif[exif.find('?')] = static_cast<char>(orientation);
  return exif;
}

}  // namespace

void check_pixels(std::string_view file, const ImageInfo& info) {
  require_few_pixels(info);
  image::Colours colours;
  image::decode_whole(file, info, colours);
}

std::optional<std::string> shrink_image(std::string_view file, const ImageInfo& info,
                                        int64_t max_side, bool is_mask) {
  if (std::max(info.width, info.height) <= max_side || !can_decode(info) || info.is_animated ||
      (info.has_16_bits && !is_mask)) {
    return std::nullopt;
  }
  require_few_pixels(info);
  const image::View view = view_within(info.width, info.height, max_side);
  const std::string exif = exif_with_orientation(info.orientation);
  if (is_mask) {
    ImageInfo unturned = info;
    unturned.orientation = 1;
    return image::encode_png(image::render_values(file, unturned, view), "", exif);
  }
  image::Colours colours;
  const image::Pixels pixels = image::resize_stored(file, info, view, colours);
  if (colours.is_lossy && !colours.has_alpha) {
    return image::encode_jpeg(pixels, colours, kStoredQuality, exif);
  }
  return image::encode_png(image::values_of(pixels, colours), colours.profile, exif);
}

std::string thumbnail(std::string_view file, const ImageInfo& info, int64_t side) {
  require_few_pixels(info);
  const auto [width, height] = upright_size(info);
  return image::encode_jpeg(
      image::render(file, info, view_within(width, height, side), image::Filter::kBicubic), {},
      kThumbnailQuality, "");
}

}  // namespace shardsmith
