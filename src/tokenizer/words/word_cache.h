#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/pages.h"

namespace shardsmith::tokenizer {

/// One thread's memory of the ids of words. It starts small, since the first touch of its whole
/// table takes as long as encoding a megabyte. At its full size it forgets everything when it is
/// full: the frequent words come back at once, and take the places that are looked at first.
class WordCache {
 public:
  static constexpr size_t kLongestShort = 15;
  static constexpr size_t kLongestWord = 1024;
  static constexpr size_t kInlineIds = 3;

  /// The same bytes may have other ids as a whole word than as a part of one.
  enum class Role : uint8_t { kWord = 0, kPart = 0x40 };

  /// A short word's bytes, or a long one's hash. The last byte tells the length and the role.
  struct Key {
    uint64_t low;
    uint64_t high;
    bool operator==(const Key& other) const {
      return ((low ^ other.low) | (high ^ other.high)) == 0;
    }
  };

  struct alignas(32) Entry {
    Key key;
    /// The ids, or where they are spilled and how many there are.
    std::array<uint32_t, kInlineIds> ids;
    /// More than kInlineIds says that they are spilled.
    uint32_t count : 8;
    /// For the model's own use.
    uint32_t note : 24;
  };

  struct Found {
    std::span<const uint32_t> ids;
    uint32_t note;
  };

  /// The result is valid until the next put.
  std::optional<Found> find(std::string_view word, Role role) const;
  /// Adds or replaces a word, unless it is too long.
  void put(std::string_view word, Role role, std::span<const uint32_t> ids, uint32_t note = 0);

  /// The key of a word in the role kWord, after whose start 16 bytes can be read. That of a long
  /// word is in no entry.
  static Key key_of_readable(const char* word, size_t length) {
    const Shape& shape = kShapes[length <= kLongestShort ? length : kLongestShort + 1];
    Key key;
    std::memcpy(&key, word, sizeof key);
    return {key.low & shape.mask.low, (key.high & shape.mask.high) | shape.length};
  }

  /// The first place at which a key is looked for. After a put it may be just any entry.
  const Entry* home_of(Key key) const { return entries_ + place_of(key); }

 private:
  /// The table's sizes. The second fills one huge page.
  static constexpr int kFirstPlaceBits = 13;
  static constexpr int kSecondPlaceBits = 16;
  static constexpr int kMostPlaceBits = 19;
  static constexpr size_t kSpillWords = 3 << 19;

  struct alignas(32) Shape {
    Key mask;
    uint64_t length;
  };
  static const std::array<Shape, kLongestShort + 2> kShapes;

  size_t places() const { return size_t{1} << (64 - shift_); }
  size_t place_of(Key key) const {
    return ((key.low + (key.high * 0xD6E8FEB86659FD93)) * 0x9E3779B97F4A7C15) >> shift_;
  }
  static Key key_of(std::string_view word, Role role);
  Entry& seek(Key key) const;
  void grow();

  std::vector<Entry> first_table_ = std::vector<Entry>(size_t{1} << kFirstPlaceBits);
  Pages table_{sizeof(Entry) << kMostPlaceBits};
  Entry* entries_ = first_table_.data();
  /// Ids that do not fit in their entry, followed by the word if it is long.
  std::vector<uint32_t, PageAllocator<uint32_t>> spill_;
  int shift_ = 64 - kFirstPlaceBits;
  size_t words_ = 0;
};

}  // namespace shardsmith::tokenizer
