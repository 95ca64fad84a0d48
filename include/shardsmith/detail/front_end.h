#pragma once

// What the command and the Python package need beyond the API. It is not installed, and may change.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "shardsmith/runtime.h"

namespace arrow {
class DataType;
class Field;
}  // namespace arrow

namespace shardsmith {

/// " Did you mean 'x'?" for the choice that the name is nearest to, or nothing if none is near.
SHARDSMITH_API std::string did_you_mean(std::string_view name,
                                        const std::vector<std::string>& choices);

/// The text with its control characters, other than line breaks, and any bad UTF-8 spelled out.
SHARDSMITH_API std::string for_terminal(std::string_view text);

/// The path of the same files for ever: one on the Hub gets the commit that its branch is at.
SHARDSMITH_API std::string pinned_path(const std::string& path);

/// Calls job(0) to job(count - 1) on the threads that reads share, the caller's among them.
SHARDSMITH_API void run_in_parallel(size_t count, const std::function<void(size_t)>& job);

/// Runs `work`, and lets all that it starts compute on no more than this many threads at once.
SHARDSMITH_API void run_with_threads(int threads, const std::function<void()>& work);

/// For a process that is about to exit and destroy what other threads may be using. It stops each
/// thread of the pool, and each in run_with_checks, for ever, and waits up to a second for that.
SHARDSMITH_API void halt_threads();
[[noreturn]] SHARDSMITH_API void halt_this_thread();

/// Runs `work`. Meanwhile, long calls on this thread that take no callback of their own, such as
/// Dataset::unique, call `check` now and then, which may throw to stop them.
SHARDSMITH_API void run_with_checks(const std::function<void()>& work,
                                    const ProgressCallback& check);

/// The type of a column whose tensors differ in more than their first dimension: a struct of
/// `shape` and the row-major `data`, whose elements are described by `element`.
SHARDSMITH_API std::shared_ptr<arrow::DataType> ragged_tensor(
    const std::shared_ptr<arrow::Field>& element);

SHARDSMITH_API bool is_ragged_tensor(const arrow::DataType& type);

}  // namespace shardsmith
