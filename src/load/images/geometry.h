#pragma once

// Which part of an image a row's seed chooses. The results for a seed may never change.

#include <array>
#include <cstdint>
#include <optional>

#include "formats/image/image.h"
#include "formats/image/pixels/view.h"
#include "shardsmith/loader.h"

namespace shardsmith {

/// Throws UsageError for a size, crop, resize, scale or ratio that is wrong or does not fit.
void check_geometry(const Decode& options, bool has_buckets);

struct Geometry {
  /// Of the upright image.
  image::View view;
  /// The crop's top and left, in the image once it is resized and flipped.
  std::array<int64_t, 2> origin{};
};

Geometry choose_geometry(const Decode& options, ImageSize image, std::optional<Bucket> bucket,
                         uint64_t seed);

/// Whether one is the other at another scale, to within a pixel.
bool has_same_proportions(ImageSize a, ImageSize b);

/// The same view of such an image.
image::View view_at_size(const image::View& view, ImageSize size);

}  // namespace shardsmith
