#include <webp/decode.h>

#include <algorithm>

#include "formats/image/pixels/codecs.h"

namespace shardsmith::image {

Pixels decode_webp(const DecodeRequest& request, Colours& colours) {
  const auto check = [&](VP8StatusCode status) {
    if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
    if (status != VP8_STATUS_OK) fail_decoding(request.info, "its coded pixels are not valid");
  };
  const auto* const bytes = reinterpret_cast<const uint8_t*>(request.file.data());
  WebPDecoderConfig webp;
  WebPInitDecoderConfig(&webp);
  check(WebPGetFeatures(bytes, request.file.size(), &webp.input));
  require_size(request.info, webp.input.width, webp.input.height);
  constexpr int kLossless = 2;
  colours = {.has_alpha = webp.input.has_alpha != 0, .is_lossy = webp.input.format != kLossless};

  // A crop starts on an even pixel, and its outermost chroma lacks neighbours.
  constexpr int64_t kMargin = 2;
  const Region& wanted = request.region;
  const int64_t left = std::max<int64_t>(wanted.left - kMargin, 0) & ~int64_t{1};
  const int64_t top = std::max<int64_t>(wanted.top - kMargin, 0) & ~int64_t{1};
  Pixels pixels({left, top,
                 std::min(wanted.left + wanted.width + kMargin, request.info.width) - left,
                 std::min(wanted.top + wanted.height + kMargin, request.info.height) - top});
  webp.options.use_cropping = 1;
  webp.options.crop_left = static_cast<int>(left);
  webp.options.crop_top = static_cast<int>(top);
  webp.options.crop_width = static_cast<int>(pixels.width);
  webp.options.crop_height = static_cast<int>(pixels.height);
  webp.output.colorspace = MODE_RGBA;
  webp.output.is_external_memory = 1;
  webp.output.u.RGBA = {pixels.row(0), static_cast<int>(4 * pixels.width),
                        static_cast<size_t>(4 * pixels.width * pixels.height)};
  check(WebPDecode(bytes, request.file.size(), &webp));
  return pixels;
}

}  // namespace shardsmith::image
