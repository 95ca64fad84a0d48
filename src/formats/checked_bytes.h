#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace shardsmith {

/// Bytes of a file that may be damaged. Whatever would reach outside them calls `kFail`, which
/// throws that format's error. A negative position or length is out of reach too.
template <void (*kFail)()>
class CheckedBytes {
 public:
  explicit CheckedBytes(std::string_view bytes) : bytes_(bytes) {}

  uint64_t size() const { return bytes_.size(); }
  std::string_view view() const { return bytes_; }

  void require(uint64_t at, uint64_t length) const {
    if (at > size() || length > size() - at) kFail();
  }
  std::string_view text(uint64_t at, uint64_t length) const {
    require(at, length);
    return bytes_.substr(at, length);
  }
  CheckedBytes part(uint64_t at, uint64_t length) const { return CheckedBytes(text(at, length)); }
  CheckedBytes from(uint64_t at) const { return part(at, size() - at); }

  template <typename T>
  T load(uint64_t at) const {
    T value;
    std::memcpy(&value, text(at, sizeof value).data(), sizeof value);
    return value;
  }
  uint8_t byte(uint64_t at) const { return load<uint8_t>(at); }
  uint64_t big(uint64_t at, uint64_t width) const {
    uint64_t value = 0;
    for (const char c : text(at, width)) value = value << 8 | static_cast<uint8_t>(c);
    return value;
  }
  uint64_t little(uint64_t at, uint64_t width) const {
    uint64_t value = 0;
    text(at, width).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  /// Removes that many from the front, and returns them.
  std::string_view take(uint64_t count) {
    const std::string_view taken = text(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }
  uint64_t take_big(uint64_t width) { return CheckedBytes(take(width)).big(0, width); }

 private:
  std::string_view bytes_;
};

}  // namespace shardsmith
