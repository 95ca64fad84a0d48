#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "columns/buffers.h"

namespace shardsmith::image {

struct Region {
  int64_t left = 0;
  int64_t top = 0;
  int64_t width = 0;
  int64_t height = 0;
};

/// A region of a picture, as rows of red, green, blue and alpha bytes with no gaps between them.
struct Pixels : Region {
  /// Vectors may read this far past the last row.
  static constexpr int64_t kSlack = 512;

  /// With arbitrary contents.
  explicit Pixels(const Region& region)
      : Region(region), bytes(allocate<uint8_t>((4 * width * height) + kSlack)) {}

  /// `y` counts from the top of the region.
  uint8_t* row(int64_t y) const { return bytes->mutable_data() + (4 * width * y); }

  BufferPtr bytes;
};

/// The product of two bytes that stand for fractions of 255.
inline int premultiplied(int value, int alpha) { return ((value * alpha) + 127) / 255; }

/// What a file says of its colours.
struct Colours {
  bool is_grey = false;
  bool has_alpha = false;
  bool is_lossy = false;
  /// ICC. It is read only when it is asked for.
  std::string profile;
};

/// A whole picture's numbers as the file has them: indices for a palette, and any number of bits.
struct StoredValues {
  int64_t width = 0;
  int64_t height = 0;
  int channels = 1;
  int bits = 8;
  /// By row, then column, then channel.
  std::vector<uint16_t> values;
  /// Red, green, blue and alpha for each index, if the values are indices.
  std::vector<uint8_t> palette;
};

}  // namespace shardsmith::image
