#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "formats/image/pixels/pixels.h"

namespace shardsmith::image {

/// A float is the channel's byte, less its `offset`, times its `factor`.
struct PlaneFormat {
  enum Type : uint8_t { kUint8, kFloat16, kFloat32 };

  Type type = kUint8;
  std::array<float, 3> offset{};
  std::array<float, 3> factor{};
};

/// Writes all the red values, then the green, then the blue.
void write_planes(const Pixels& pixels, const PlaneFormat& format, std::byte* to);

}  // namespace shardsmith::image
