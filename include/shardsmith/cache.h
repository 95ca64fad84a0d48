#pragma once

#include <cstdint>

#include "shardsmith/export.h"

namespace shardsmith {

/// Sets the size of the process's cache of footers, page indexes, dictionaries and decoded batches.
/// Zero restores the default of 160 MiB. The latest item that is larger than half of the cache is
/// kept beside it. Thread-safe. Throws UsageError if negative.
SHARDSMITH_API void set_cache_size(int64_t bytes);

}  // namespace shardsmith
