#pragma once

// It is not installed, and may change.

#include <cstdint>

namespace arrow {
struct ArrayData;
}

namespace shardsmith {

/// Consecutive rows of an array. Without an array, that many nulls.
struct Run {
  const arrow::ArrayData* array;
  int64_t start;
  int64_t length;
};

}  // namespace shardsmith
