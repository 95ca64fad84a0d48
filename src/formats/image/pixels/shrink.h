#pragma once

// What packs and reports do with pixels. These throw BadImage, also for more than kMostPixels.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/image/image.h"
#include "formats/image/pixels/render.h"

namespace shardsmith {

/// Decodes every pixel. The file must be one that can_decode() accepts.
void check_pixels(std::string_view file, const ImageInfo& info);

/// A file whose longer side is `max_side`, with the same orientation, alpha and greyness: a JPEG
/// for a lossy picture without alpha, and otherwise a PNG. The profile of a JPEG or PNG is kept. A
/// mask is shrunk by nearest neighbour, and keeps its values and palette.
///
/// Nothing if it is small enough, or would lose more than detail: for other formats, animations,
/// and pictures of 16 bits that are not masks.
std::optional<std::string> shrink_image(std::string_view file, const ImageInfo& info,
                                        int64_t max_side, bool is_mask);

/// An upright JPEG with no side longer than this. The file must be one that can_decode() accepts.
std::string thumbnail(std::string_view file, const ImageInfo& info, int64_t side);

}  // namespace shardsmith
