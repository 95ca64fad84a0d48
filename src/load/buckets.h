#pragma once

#include <vector>

#include "dataset/views/row_set.h"
#include "shardsmith/buckets.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// Which images are turned as their `orientation` says.
enum class Turning : uint8_t { kAll, kOnlyTiff };

struct FilledBuckets {
  std::vector<RowSet> rows;
  /// Whether turning put any image into another bucket.
  bool turning_matters = false;
};

/// The rows of each bucket, by their `height` and `width` once turned: the nearest in height over
/// width, and the first of two. A row with a side that is null or under `min_size` is in none.
FilledBuckets fill_buckets(const Dataset& images, const std::vector<Bucket>& buckets,
                           int64_t min_size, Turning turning);

}  // namespace shardsmith
