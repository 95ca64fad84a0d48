#pragma once

// The little of MessagePack that the frames' headers are made of.

#include <cstdint>
#include <string>
#include <string_view>

#include "shardsmith/error.h"

namespace shardsmith::blosc {

/// Reads values one after another. Throws DataError where the bytes end or hold something else.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) damaged();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  int64_t integer() {
    const uint8_t tag = take(1)[0];
    if (tag < 0x80) return tag;
    if (tag < 0xCC || tag > 0xD3) damaged();
    const int bytes = 1 << (tag & 3);
    const int unused = tag >= 0xD0 ? 64 - (8 * bytes) : 0;
    return static_cast<int64_t>(big_endian(bytes) << unused) >> unused;
  }

  /// A string or binary value.
  std::string_view bytes() {
    const uint8_t tag = take(1)[0];
    if (tag >> 5 == 5) return take(tag & 31);
    if (tag >= 0xC4 && tag <= 0xC6) return take(big_endian(1 << (tag - 0xC4)));
    if (tag < 0xD9 || tag > 0xDB) damaged();
    return take(big_endian(1 << (tag - 0xD9)));
  }

  /// Of an array or a map.
  int64_t length() {
    const uint8_t tag = take(1)[0];
    // Blosc2 writes an array of sixteen with the short form's tag plus 16.
    if (tag == 0xA0) return 16;
    if (tag >> 5 == 4) return tag & 15;
    if (tag < 0xDC || tag > 0xDF) damaged();
    return static_cast<int64_t>(big_endian(2 << (tag & 1)));
  }

  [[noreturn]] static void damaged() { throw DataError("its Blosc2 frame is damaged or cut off"); }

 private:
  uint64_t big_endian(int bytes) {
    uint64_t value = 0;
    for (const char byte : take(bytes)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }

  std::string_view rest_;
};

/// Appends a tag and a big-endian number. Blosc2 needs each number in one certain width.
inline void pack(std::string& out, uint8_t tag, int bytes = 0, int64_t value = 0) {
  out += static_cast<char>(tag);
  while (bytes-- > 0) out += static_cast<char>(value >> (8 * bytes));
}

inline void pack_binary(std::string& out, std::string_view bytes) {
  pack(out, 0xC6, 4, std::ssize(bytes));
  out += bytes;
}

}  // namespace shardsmith::blosc
