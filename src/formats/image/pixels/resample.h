#pragma once

// Resizing with antialiasing: the filter widens with the reduction, as Pillow's does. Columns are
// filtered first, then rows. The arithmetic is in 16-bit integers, so every machine agrees.

#include <cstdint>
#include <vector>

#include "formats/image/pixels/pixels.h"
#include "formats/image/pixels/view.h"

namespace shardsmith::image {

enum class Filter : uint8_t { kBilinear, kBicubic };

/// Along one axis, pixel i of the result is a weighted sum of `count` pixels from starts[i] on.
struct Taps {
  /// The weights of a pixel add up to this.
  static constexpr int kOne = 1 << 14;

  Taps(const ViewAxis& axis, Filter filter);

  /// The pixels that any sum reads.
  int64_t begin = 0;
  int64_t end = 0;
  int64_t count = 0;
  std::vector<int64_t> starts;
  std::vector<int16_t> weights;
};

/// `from` must cover what the taps read.
Pixels resample(const Pixels& from, const Taps& x, const Taps& y);
Pixels resample_plain(const Pixels& from, const Taps& x, const Taps& y);

}  // namespace shardsmith::image
