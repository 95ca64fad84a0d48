#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "base/shape.h"
#include "formats/unshuffle.h"

namespace shardsmith {

/// Nested loops that copy items, from the outermost in.
class Nest {
 public:
  /// A loop that runs once is left out, and one that just goes on where the last ends joins it.
  void add(Loop loop) {
    if (loop.count == 1) return;
    Loop& last = loops_[depth_ - 1];
    if (depth_ > kLeast && last.from == loop.count * loop.from && last.to == loop.count * loop.to) {
      last = {last.count * loop.count, loop.from, loop.to};
    } else {
      loops_[depth_++] = loop;
    }
  }
  void clear() { depth_ = kLeast; }

  /// Copies from a block, where `first` and the loops count items.
  void gather(const BlockView& block, int64_t first, int64_t item_bytes, char* out) const;
  /// The same for just the items from `begin` to before `end`, which are those of the block that
  /// open() gives. It is not called if the loops reach none.
  void gather_run(const std::function<const BlockView&()>& open, int64_t begin, int64_t end,
                  int64_t first, int64_t item_bytes, char* out) const;
  /// Copies from memory, where the loops count bytes.
  void copy(const char* items, int64_t item_bytes, char* out) const;

 private:
  template <typename Visit>
  void clip(size_t depth, int64_t first, int64_t end, char* to, const Visit& visit) const;
  template <typename Rows>
  void for_each_plane(size_t depth, int64_t from, char* to, const Rows& rows) const;
  void copy_scaled(const char* items, int64_t scale, int64_t item_bytes, char* out) const;

  /// Kernels take the last two loops, so there are always two that run once.
  static constexpr size_t kLeast = 2;
  std::array<Loop, kLeast + kMostAxes> loops_;
  size_t depth_ = kLeast;
};

}  // namespace shardsmith
