#pragma once

// This folder reads the structures of the HDF5 File Format Specification, version 4.0, whose
// sections the files name. It calls no library and takes no lock. Every failure is a DataError.

#include <bit>
#include <cstdint>
#include <string_view>

#include "formats/checked_bytes.h"

namespace shardsmith::hdf5 {

/// An address that points nowhere, or an extent without a limit, whatever its width in the file.
constexpr uint64_t kUndefined = UINT64_MAX;

[[noreturn]] void damaged_metadata();
[[noreturn]] void unknown_version(std::string_view structure, uint64_t version);

inline void expect(bool is_sound) {
  if (!is_sound) damaged_metadata();
}

/// How many bytes a field takes that may count up to `most`.
inline uint64_t width_for(uint64_t most) { return ((std::bit_width(most | 1) - 1) / 8) + 1; }

inline uint64_t padded_to_8(uint64_t bytes) { return (bytes + 7) & ~uint64_t{7}; }

/// The bytes that a file's addresses and lengths take.
struct Widths {
  uint64_t address = 8;
  uint64_t length = 8;
};

/// Reads fields one after another. Numbers are little-endian.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes, Widths widths = {}) : rest_(bytes), widths_(widths) {}

  std::string_view rest() const { return rest_.view(); }
  uint64_t size() const { return rest_.size(); }

  std::string_view take(uint64_t count) { return rest_.take(count); }
  Cursor part(uint64_t count) { return Cursor(take(count), widths_); }
  /// A copy that starts further on.
  Cursor after(uint64_t count) const { return Cursor(rest_.from(count).view(), widths_); }

  uint64_t number(uint64_t width) { return Bytes(take(width)).little(0, width); }
  uint64_t byte() { return static_cast<uint8_t>(take(1)[0]); }
  uint64_t length() { return number(widths_.length); }
  uint64_t address() { return number_or_undefined(widths_.address); }
  uint64_t limit() { return number_or_undefined(widths_.length); }

  /// Takes the zero that ends it too.
  std::string_view text() {
    const std::string_view found = take(rest().find('\0'));
    take(1);
    return found;
  }

  uint64_t version(std::string_view structure, uint64_t oldest, uint64_t newest) {
    const uint64_t found = byte();
    if (found < oldest || found > newest) unknown_version(structure, found);
    return found;
  }

 private:
  using Bytes = CheckedBytes<damaged_metadata>;

  uint64_t number_or_undefined(uint64_t width) {
    const uint64_t value = number(width);
    return width < 8 && value + 1 == uint64_t{1} << (8 * width) ? kUndefined : value;
  }

  Bytes rest_;
  Widths widths_;
};

}  // namespace shardsmith::hdf5
