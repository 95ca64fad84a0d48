#pragma once

#include <optional>
#include <vector>

#include "formats/numpy/dtype.h"
#include "shardsmith/stats.h"
#include "simulation/moments.h"

namespace shardsmith {

/// The summaries of an array's numbers: one, or one for each index of an axis.
struct ChannelMoments {
  static constexpr int64_t kMostChannels = 1 << 20;

  std::vector<Moments> channels;
  /// Counted from the end.
  std::optional<int64_t> axis;

  /// Of an array of this shape. `place` is the axis of its channels, or -1.
  static ChannelMoments empty_for(const Shape& shape, int place);

  /// Adds native items in C order, in which the channels take turns with `inner` items each.
  void add(const Dtype& dtype, std::string_view items, int64_t inner);
  /// Throws DataError if both have channels, and those differ.
  void add(const ChannelMoments& other);

  ColumnStats stats() const;
};

}  // namespace shardsmith
