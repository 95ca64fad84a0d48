#pragma once

// From a file to the pixels of a view of it. Only what the view needs is decoded. These throw
// BadImage, and take only files that can_decode() and require_few_pixels() accept.

#include <string_view>

#include "formats/image/image.h"
#include "formats/image/pixels/resample.h"

namespace shardsmith {

/// JPEG, PNG, and WebP that is not animated.
bool can_decode(const ImageInfo& info);

/// Pillow refuses more, too.
constexpr int64_t kMostPixels = 178'956'970;

/// Throws BadImage for more pixels, or for a side of more than 2^20.
void require_few_pixels(const ImageInfo& info, int64_t most = kMostPixels);

namespace image {

/// The whole picture as it is stored.
Pixels decode_whole(std::string_view file, const ImageInfo& info, Colours& colours);

/// For training and for display: upright, and on white where it is transparent. `view` is of the
/// upright picture.
Pixels render(std::string_view file, const ImageInfo& info, const View& view, Filter filter);

/// For storing again: as it is stored, with its alpha and profile.
Pixels resize_stored(std::string_view file, const ImageInfo& info, const View& view,
                     Colours& colours);

/// The channels that `colours` says there are.
StoredValues values_of(const Pixels& pixels, const Colours& colours);

/// A mask, upright and by nearest neighbour. `view` is of the upright picture.
StoredValues render_values(std::string_view file, const ImageInfo& info, const View& view);

}  // namespace image
}  // namespace shardsmith
