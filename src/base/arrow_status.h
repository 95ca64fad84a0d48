#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <new>
#include <string_view>
#include <utility>

#include "base/fail.h"

namespace shardsmith {

/// Throws DataError, led by `subject` if there is one, unless the status is OK.
inline void check(const arrow::Status& status, std::string_view subject = {}) {
  if (status.ok()) return;
  // Arrow also says so of a length that no memory could hold, which is damage.
  if (status.IsOutOfMemory() && status.message().ends_with("failed")) throw std::bad_alloc();
  fail<DataError>("{}{}{}", subject, subject.empty() ? "" : ": ", status.message());
}

template <typename T>
T unwrap(arrow::Result<T> result, std::string_view subject = {}) {
  check(result.status(), subject);
  return std::move(result).ValueUnsafe();
}

}  // namespace shardsmith
