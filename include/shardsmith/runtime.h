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

/// Calls job(0) to job(count - 1) on the threads that reads share, the caller's among them.
SHARDSMITH_API void run_on_all_cores(size_t count, const std::function<void(size_t)>& job);

/// Runs `work`. Meanwhile, long calls on this thread that take no callback of their own, such as
/// Dataset::unique, call `check` now and then, which may throw to stop them.
SHARDSMITH_API void run_with_checks(const std::function<void()>& work,
                                    const ProgressCallback& check);

}  // namespace shardsmith
