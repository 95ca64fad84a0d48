#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace shardsmith {

/// Where the stored bytes of a sparse tar member belong. Between them are zeros.
class SparseMap {
 public:
  struct Extent {
    int64_t offset;
    int64_t length;
  };
  static constexpr size_t kMostExtents = 1 << 20;

  /// Takes an offset, then a length, and so on. Nothing stands for a number that was malformed.
  void add(std::optional<int64_t> number) {
    if (!number || *number < 0 || *number >> 56 != 0 || extents_.size() > kMostExtents) {
      is_sound_ = false;
    } else if (!offset_) {
      offset_ = number;
    } else {
      if (*number > 0) extents_.push_back({*offset_, *number});
      offset_.reset();
    }
  }

  /// Whether it lays out exactly the `stored` bytes, in order, within a file of this size.
  bool fits(int64_t stored, int64_t size) const {
    int64_t end = 0;
    for (const auto [offset, length] : extents_) {
      if (offset < end) return false;
      end = offset + length;
      stored -= length;
    }
    return is_sound_ && !offset_ && stored == 0 && end <= size;
  }

  bool is_sound() const { return is_sound_; }
  const std::vector<Extent>& extents() const { return extents_; }

 private:
  std::vector<Extent> extents_;
  std::optional<int64_t> offset_;
  bool is_sound_ = true;
};

}  // namespace shardsmith
