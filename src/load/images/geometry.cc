#include "load/images/geometry.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/permutation.h"
#include "base/text.h"

namespace shardsmith {
namespace {

using image::ViewAxis;

class RandomNumbers {
 public:
  explicit RandomNumbers(uint64_t seed) : seed_(seed) {}

  int64_t below(int64_t count) { return pick_below(count, derive_seed(seed_, drawn_++)); }
  double between(double least, double most) {
    return least + ((most - least) * std::ldexp(static_cast<double>(below(int64_t{1} << 53)), -53));
  }

 private:
  uint64_t seed_;
  uint64_t drawn_ = 0;
};

// By torchvision's rule: ten tries, and then the middle, with the nearest ratio that is allowed.
image::View random_resized_view(const Decode& options, ImageSize image, ImageSize size,
                                RandomNumbers& random) {
  const auto view_of = [&](int64_t left, int64_t top, int64_t width, int64_t height) {
    const auto axis = [](int64_t extent, int64_t first, int64_t count, int64_t pixels) {
      return ViewAxis{extent, static_cast<double>(first), static_cast<double>(first + count),
                      pixels, true};
    };
    return image::View{axis(image.width, left, width, size.width),
                       axis(image.height, top, height, size.height)};
  };
  const auto all_width = static_cast<double>(image.width);
  const auto all_height = static_cast<double>(image.height);
  const auto [narrowest, widest] = options.ratio;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = all_width * all_height * random.between(options.scale[0], options.scale[1]);
    const double ratio = std::exp(random.between(std::log(narrowest), std::log(widest)));
    const int64_t width = std::lrint(std::sqrt(area * ratio));
    const int64_t height = std::lrint(std::sqrt(area / ratio));
    if (width < 1 || width > image.width || height < 1 || height > image.height) continue;
    const int64_t top = random.below(image.height - height + 1);
    return view_of(random.below(image.width - width + 1), top, width, height);
  }
  const int64_t width = std::clamp<int64_t>(std::lrint(all_height * widest), 1, image.width);
  const int64_t height = std::clamp<int64_t>(std::lrint(all_width / narrowest), 1, image.height);
  return view_of((image.width - width) / 2, (image.height - height) / 2, width, height);
}

// The least size with the image's proportions that covers `least`. Like torchvision, it rounds
// the other side down.
ImageSize covering(ImageSize image, ImageSize least) {
  if (least.width * image.height >= least.height * image.width) {
    return {least.width, least.width * image.height / image.width};
  }
  return {least.height * image.width / image.height, least.height};
}

}  // namespace

void check_geometry(const Decode& options, bool has_buckets) {
  constexpr int64_t kLongestResult = 16'384;
  const std::string crop = options.crop.value_or("");
  if (options.crop && !is_one_of(crop, {"center", "random", "random_resized"})) {
    fail<UsageError>("crop is 'center', 'random', 'random_resized' or none, not '{}'",
                     printable(crop));
  }
  const auto [least, most] =
      std::ranges::minmax(options.size.value_or(std::array<int64_t, 2>{1, 1}));
  if (least < 1 || most > kLongestResult) throw UsageError("size must be from 1 to 16,384");
  const bool is_resized_crop = crop == "random_resized";
  if (has_buckets && (options.resize || is_resized_crop)) {
    throw UsageError(
        "with buckets, each image is scaled to cover its bucket, so there is no resize= and no "
        "'random_resized' crop");
  }
  if (!has_buckets && !options.size && (options.resize || crop.starts_with("random"))) {
    throw UsageError("a random crop or a resize= needs a size");
  }
  if (options.resize && (!options.crop || is_resized_crop)) {
    throw UsageError("resize= goes with a 'center' or 'random' crop");
  }
  if (options.resize && (*options.resize < most || *options.resize > kLongestResult)) {
    fail<UsageError>("resize must be from the size, {}, to 16,384", most);
  }
  const auto is_range = [](std::array<double, 2> range, double limit) {
    return range[0] > 0 && range[0] <= range[1] && range[1] <= limit;
  };
  if (!is_range(options.scale, 1) || !is_range(options.ratio, kLongestResult)) {
    throw UsageError("scale and ratio are (least, most), above 0, and scale is at most 1");
  }
  if (!is_resized_crop && (options.scale != Decode().scale || options.ratio != Decode().ratio)) {
    throw UsageError("scale and ratio go with the 'random_resized' crop");
  }
}

Geometry choose_geometry(const Decode& options, ImageSize image, std::optional<Bucket> bucket,
                         uint64_t seed) {
  ImageSize size = image;
  if (options.size) size = {(*options.size)[1], (*options.size)[0]};
  if (bucket) size = {bucket->width, bucket->height};
  RandomNumbers random(seed);
  const bool is_flipped = random.below(2) == 1 && options.flip;
  Geometry geometry;
  if (options.crop == "random_resized") {
    geometry.view = random_resized_view(options, image, size, random);
  } else {
    ImageSize resized = size;
    if (options.crop) {
      resized =
          covering(image, options.resize ? ImageSize{*options.resize, *options.resize} : size);
    }
    const auto axis = [&](int64_t extent, int64_t scaled, int64_t pixels, int64_t& first) {
      // A half is rounded to even, as in torchvision.
      first = options.crop == "random" ? random.below(scaled - pixels + 1)
                                       : std::lrint(static_cast<double>(scaled - pixels) / 2);
      const auto place = [&](int64_t at) {
        return static_cast<double>(at) * static_cast<double>(extent) / static_cast<double>(scaled);
      };
      return ViewAxis{extent, place(first), place(first + pixels), pixels};
    };
    geometry.view.y = axis(image.height, resized.height, size.height, geometry.origin[0]);
    geometry.view.x = axis(image.width, resized.width, size.width, geometry.origin[1]);
    if (is_flipped) geometry.origin[1] = resized.width - size.width - geometry.origin[1];
  }
  geometry.view.x.is_reversed = is_flipped;
  return geometry;
}

bool has_same_proportions(ImageSize a, ImageSize b) {
  return std::abs((a.width * b.height) - (a.height * b.width)) <=
         std::max({a.width, a.height, b.width, b.height});
}

image::View view_at_size(const image::View& view, ImageSize size) {
  const auto axis = [](const ViewAxis& own, int64_t extent) {
    return own.scaled(static_cast<double>(extent) / static_cast<double>(own.extent), extent);
  };
  return {axis(view.x, size.width), axis(view.y, size.height)};
}

}  // namespace shardsmith
