#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "shardsmith/error.h"

namespace shardsmith::pages {

[[noreturn]] inline void fail_page() { throw DataError("a page is cut off or malformed"); }

// Each of these takes from the front of the bytes, and throws if they run out.

inline std::string_view take_bytes(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) fail_page();
  const std::string_view taken(bytes.data(), count);
  bytes.remove_prefix(count);
  return taken;
}

inline uint8_t take_byte(std::string_view& bytes) { return take_bytes(bytes, 1)[0]; }

/// Bytes that follow their 32-bit length.
inline std::string_view take_prefixed(std::string_view& bytes) {
  uint32_t length = 0;
  std::memcpy(&length, take_bytes(bytes, sizeof length).data(), sizeof length);
  return take_bytes(bytes, length);
}

inline uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = take_byte(bytes);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail_page();
}

}  // namespace shardsmith::pages
