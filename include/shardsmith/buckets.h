// The sizes to which images of similar proportions are scaled.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shardsmith/export.h"

namespace shardsmith {

struct Bucket {
  int64_t height;
  int64_t width;
};

/// HunyuanDiT's: from a square, one side gains a step as the other loses one, between half and
/// twice the base. These functions throw UsageError, and sort by height over width.
SHARDSMITH_API std::vector<Bucket> buckets_by_step(int64_t base, int64_t step);

/// HunyuanDiT's for ratios such as "3:4", of height to width: the largest sizes with that ratio, in
/// multiples of `align`, whose area is no more than the base's square.
SHARDSMITH_API std::vector<Bucket> buckets_by_ratio(int64_t base,
                                                    const std::vector<std::string>& ratios,
                                                    int64_t align = 1);

/// Of sizes such as "768x1024", height first.
SHARDSMITH_API std::vector<Bucket> buckets_of_sizes(const std::vector<std::string>& sizes);

}  // namespace shardsmith
