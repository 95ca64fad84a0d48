#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace shardsmith::image {

/// The first position from `from` of a 0xFF whose next byte is not 0x00 (a stuffed byte), 0xFF
/// (fill) or 0xD0 to 0xD7 (a restart). The size of the bytes if there is none.
size_t find_jpeg_marker(std::string_view bytes, size_t from);

/// The same, a byte at a time.
inline size_t find_jpeg_marker_plain(std::string_view bytes, size_t from) {
  for (size_t at = from; at + 1 < bytes.size(); ++at) {
    const auto next = static_cast<uint8_t>(bytes[at + 1]);
    if (bytes[at] == '\xFF' && next != 0x00 && next != 0xFF && (next & 0xF8) != 0xD0) return at;
  }
  return bytes.size();
}

}  // namespace shardsmith::image
