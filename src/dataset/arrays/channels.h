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
  /// Of the native items of any number of such arrays, one after another.
  static ChannelMoments of(const Dtype& dtype, std::string_view items, const Shape& shape,
                           int place);

  /// Throws DataError if both have channels, and those differ.
  void add(const ChannelMoments& other);

  ColumnStats stats() const;
};

}  // namespace shardsmith
