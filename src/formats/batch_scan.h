#pragma once

#include <cstdint>
#include <functional>

#include "columns/batch.h"

namespace shardsmith {

/// A file's batches, in order and fully validated. Reading throws DataError for a damaged file.
struct BatchScan {
  /// Returns null at the end.
  std::function<BatchPtr()> next;
  /// About how many of the file's bytes have been read.
  std::function<int64_t()> file_position;
};

}  // namespace shardsmith
