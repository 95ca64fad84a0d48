#include "formats/image/pixels/render.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/shape.h"
#include "formats/image/pixels/codecs.h"

namespace shardsmith {

bool can_decode(const ImageInfo& info) {
  return info.format == "JPEG" || info.format == "PNG" ||
         (info.format == "WEBP" && !info.is_animated);
}

void require_few_pixels(const ImageInfo& info, int64_t most) {
  constexpr int64_t kLongestSide = 1 << 20;
  if (std::max(info.width, info.height) > kLongestSide || info.width * info.height > most) {
    throw BadImage("too many pixels",
                   fmt::format("the {} file has {}x{} pixels, and the limit is {} in all and {} a "
                               "side",
                               info.format, info.width, info.height, most, kLongestSide));
  }
}

namespace image {
namespace {

Pixels decode_region(const DecodeRequest& request, Colours& colours) {
  if (request.info.format == "JPEG") return decode_jpeg(request, colours);
  return (request.info.format == "PNG" ? decode_png : decode_webp)(request, colours);
}

// A JPEG that is reduced as it is decoded has the mean of each square of pixels, which aliases. So
// the filter is left a further reduction of at least this much.
int reduction_for(const ImageInfo& info, const View& view) {
  constexpr double kLeastStep = 1.5;
  if (info.format != "JPEG") return 1;
  const double room = std::min(view.x.step(), view.y.step()) / kLeastStep;
  if (room >= 4) return 4;
  return room >= 2 ? 2 : 1;
}

// Calls change(value, alpha) for each value of a colour.
template <typename Change>
void change_colours(const Pixels& pixels, const Change& change) {
  const uint8_t* const end = pixels.row(pixels.height);
  for (uint8_t* pixel = pixels.row(0); pixel != end; pixel += 4) {
    for (int c = 0; c < 3; ++c) pixel[c] = static_cast<uint8_t>(change(pixel[c], pixel[3]));
  }
}

// `is_kept` says whether the result is to be stored again, rather than looked at.
Pixels decode_and_resample(std::string_view file, const ImageInfo& info, const View& view,
                           Filter filter, bool is_kept, Colours& colours) {
  const int reduction = reduction_for(info, view);
  const auto taps_of = [&](const ViewAxis& axis) {
    return Taps(axis.scaled(1.0 / reduction, divide_up(axis.extent, reduction)), filter);
  };
  const Taps x = taps_of(view.x);
  const Taps y = taps_of(view.y);
  const Pixels decoded = decode_region(
      {file, info, {x.begin, y.begin, x.end - x.begin, y.end - y.begin}, reduction, is_kept},
      colours);
  if (!colours.has_alpha) return resample(decoded, x, y);
  // The colours of transparent pixels are arbitrary, and must not leak into their neighbours.
  change_colours(decoded, [&](int value, int alpha) {
    return premultiplied(value, alpha) + (is_kept ? 0 : 255 - alpha);
  });
  Pixels result = resample(decoded, x, y);
  if (is_kept) {
    change_colours(result, [](int value, int alpha) {
      return alpha == 0 ? 0 : std::min(((255 * value) + (alpha / 2)) / alpha, 255);
    });
  }
  return result;
}

Pixels transposed(const Pixels& from) {
  Pixels to({0, 0, from.height, from.width});
  const uint8_t* const first = from.row(0);
  uint8_t* next = to.row(0);
  for (int64_t x = 0; x < from.width; ++x) {
    for (int64_t y = 0; y < from.height; ++y, next += 4) {
      std::memcpy(next, first + (4 * ((y * from.width) + x)), 4);
    }
  }
  return to;
}

// The place of each pixel's nearest, in values that lie `stride` apart.
std::vector<int64_t> nearest_places(const ViewAxis& axis, int64_t stride) {
  std::vector<int64_t> places(axis.size);
  for (int64_t i = 0; i < axis.size; ++i) {
    const double centre = axis.begin + ((static_cast<double>(i) + 0.5) * axis.step());
    places[i] = stride * std::clamp<int64_t>(static_cast<int64_t>(centre), 0, axis.extent - 1);
  }
  if (axis.is_reversed) std::ranges::reverse(places);
  return places;
}

}  // namespace

void fail_decoding(const ImageInfo& info, std::string_view cause) {
  throw BadImage("damaged", fmt::format("the {} file does not decode: {}", info.format, cause));
}

void require_size(const ImageInfo& info, int64_t width, int64_t height) {
  if (width != info.width || height != info.height) fail_decoding(info, "it states two sizes");
}

Pixels decode_whole(std::string_view file, const ImageInfo& info, Colours& colours) {
  return decode_region({file, info, {0, 0, info.width, info.height}}, colours);
}

Pixels render(std::string_view file, const ImageInfo& info, const View& view, Filter filter) {
  Colours colours;
  Pixels pixels =
      decode_and_resample(file, info, as_stored(view, info.orientation), filter, false, colours);
  return swaps_sides(info.orientation) ? transposed(pixels) : pixels;
}

Pixels resize_stored(std::string_view file, const ImageInfo& info, const View& view,
                     Colours& colours) {
  return decode_and_resample(file, info, view, Filter::kBicubic, true, colours);
}

StoredValues values_of(const Pixels& pixels, const Colours& colours) {
  StoredValues picture{pixels.width, pixels.height,
                       (colours.is_grey ? 1 : 3) + (colours.has_alpha ? 1 : 0)};
  picture.values.reserve(pixels.width * pixels.height * picture.channels);
  const uint8_t* const end = pixels.row(pixels.height);
  for (const uint8_t* pixel = pixels.row(0); pixel != end; pixel += 4) {
    picture.values.insert(picture.values.end(), pixel, pixel + (colours.is_grey ? 1 : 3));
    if (colours.has_alpha) picture.values.push_back(pixel[3]);
  }
  return picture;
}

StoredValues render_values(std::string_view file, const ImageInfo& info, const View& view) {
  StoredValues whole;
  if (info.format == "PNG") {
    whole = decode_png_values(file, info);
  } else {
    Colours colours;
    const Pixels pixels = decode_whole(file, info, colours);
    whole = values_of(pixels, colours);
  }
  const View stored = as_stored(view, info.orientation);
  std::vector<int64_t> across = nearest_places(stored.x, whole.channels);
  std::vector<int64_t> down = nearest_places(stored.y, whole.width * whole.channels);
  if (swaps_sides(info.orientation)) std::swap(across, down);
  StoredValues picture{view.x.size, view.y.size, whole.channels, whole.bits};
  picture.palette = std::move(whole.palette);
  picture.values.resize(picture.width * picture.height * picture.channels);
  uint16_t* next = picture.values.data();
  for (const int64_t row : down) {
    for (const int64_t column : across) {
      for (int c = 0; c < whole.channels; ++c) *next++ = whole.values[row + column + c];
    }
  }
  return picture;
}

}  // namespace image
}  // namespace shardsmith
