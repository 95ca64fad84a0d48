#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "shardsmith/export.h"

namespace shardsmith {

/// The library's version, such as "0.1.0".
SHARDSMITH_API std::string_view version();

/// Sets how many threads work is spread over, where a call does not say. Zero restores the
/// default: every core that the process may use. Thread-safe. Throws UsageError if negative.
SHARDSMITH_API void set_threads(int count);

/// Reads a size such as "4096", "512MB" (powers of 1,000) or "1.5GiB". Throws UsageError.
SHARDSMITH_API int64_t parse_size(std::string_view text);

/// How far a long operation has come.
struct Progress {
  int64_t rows = 0;
  int64_t rejected = 0;
  int64_t bytes = 0;
  /// From 0 to 1, or negative when the input's length is unknown.
  double fraction = -1;
};

/// Called about twenty times a second, always on the thread that started the operation. An
/// exception that it throws stops the operation and reaches the caller.
using ProgressCallback = std::function<void(const Progress&)>;

}  // namespace shardsmith
