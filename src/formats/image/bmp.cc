// A BMP has a 14-byte file header that ends in the offset of the pixels, then a header whose
// length tells its version. The stated lengths of the file are often wrong, so the length of plain
// pixels is worked out from their number.

#include <algorithm>
#include <cstdlib>

#include "formats/image/walk.h"

namespace shardsmith::image {

ImageInfo walk_bmp(Bytes file) {
  constexpr uint64_t kOldHeaderBytes = 12;
  const Bytes header = file.part(14, file.little(14, 4));
  if (header.size() != kOldHeaderBytes && header.size() < 16) {
    throw Malformed("its header is too short");
  }
  const bool old = header.size() == kOldHeaderBytes;
  // A negative height means that the top row comes first.
  const ImageInfo info = old ? sized(header.little(4, 2), header.little(6, 2))
                             : sized(header.little(4, 4),
                                     std::abs(int64_t{static_cast<int32_t>(header.little(8, 4))}));
  const uint64_t bits = header.little(old ? 10 : 14, 2);
  const uint64_t compression = header.size() >= 24 ? header.little(16, 4) : 0;
  const Bytes pixels = file.from(file.little(10, 4));
  const bool plain = compression == 0 || compression == 3 || compression == 6;
  if (!plain) {
    pixels.require(0, std::max<uint64_t>(header.little(20, 4), 2));
    return info;
  }
  const uint64_t row_bytes = ((info.width * bits) + 31) / 32 * 4;
  if (row_bytes == 0) throw Malformed("its pixels have no bits");
  if (pixels.size() / row_bytes < static_cast<uint64_t>(info.height)) throw CutOff();
  return info;
}

}  // namespace shardsmith::image
