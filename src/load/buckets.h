#pragma once

#include <vector>

#include "dataset/views/row_set.h"
#include "shardsmith/buckets.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// The rows of each bucket, by their `height` and `width`: the nearest in height over width, and
/// the first of two. A row with a side that is null or under `min_size` is in none.
std::vector<RowSet> fill_buckets(const Dataset& images, const std::vector<Bucket>& buckets,
                                 int64_t min_size);

}  // namespace shardsmith
