#pragma once

#include <cstdint>
#include <utility>

#include "formats/image/image.h"

namespace shardsmith::image {

/// Along one axis, which part of a picture becomes how many pixels.
struct ViewAxis {
  /// All of an axis.
  static ViewAxis whole(int64_t extent, int64_t size) {
    return {extent, 0, static_cast<double>(extent), size};
  }

  /// The same part, counted from the other end.
  ViewAxis mirrored() const {
    const auto all = static_cast<double>(extent);
    return {extent, all - end, all - begin, size, is_cut_first, !is_reversed};
  }
  /// The same part of a copy of the picture that is `factor` times as large.
  ViewAxis scaled(double factor, int64_t new_extent) const {
    return {new_extent, begin * factor, end * factor, size, is_cut_first, is_reversed};
  }
  /// The picture's pixels for each of the result's.
  double step() const { return (end - begin) / static_cast<double>(size); }

  /// The picture's pixels. Pixel i covers the interval from i to i + 1.
  int64_t extent = 0;
  double begin = 0;
  double end = 0;
  int64_t size = 0;
  /// Whether the filter sees only the part, as when a crop comes before a resize.
  bool is_cut_first = false;
  bool is_reversed = false;
};

/// A crop, a resize and a flip in one.
struct View {
  ViewAxis x;
  ViewAxis y;
};

/// The view of the stored picture that shows what `view` does of the displayed one. If the sides
/// are swapped, its result is still to be transposed.
inline View as_stored(View view, int orientation) {
  if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7) {
    view.x = view.x.mirrored();
  }
  if (orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8) {
    view.y = view.y.mirrored();
  }
  if (swaps_sides(orientation)) std::swap(view.x, view.y);
  return view;
}

}  // namespace shardsmith::image
