// How a loader turns images into tensors.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardsmith {

/// docs/decoding.md explains each of these.
struct Decode {
  /// Height and width. Nothing keeps each image's own. A loader's buckets take its place.
  std::optional<std::array<int64_t, 2>> size = std::array<int64_t, 2>{224, 224};
  /// "center", "random" or "random_resized". Nothing scales the whole image to the size.
  std::optional<std::string> crop = "center";
  /// The shorter side before the crop. By default the image just covers the size.
  std::optional<int64_t> resize;
  bool flip = false;
  /// One value, or one for each of red, green and blue, on a scale from 0 to 1.
  std::vector<double> mean;
  std::vector<double> std;
  /// "uint8", "float16" or "float32"
  std::string dtype = "uint8";
  /// "bilinear" or "bicubic"
  std::string interpolation = "bilinear";
  /// The ranges of a random resized crop's share of the area, and of its width over its height.
  std::array<double, 2> scale = {0.08, 1.0};
  std::array<double, 2> ratio = {3.0 / 4, 4.0 / 3};

  /// The columns of images and of masks. By default they are found by their names.
  std::vector<std::string> columns;
  std::optional<std::vector<std::string>> masks;
  int64_t max_pixels = 178'956'970;

  /// Turns a file that is no JPEG, PNG or still WebP into one, or throws DataError. It is called on
  /// any thread.
  std::function<std::string(std::string_view file)> convert;
};

}  // namespace shardsmith
