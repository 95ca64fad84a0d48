#pragma once

// A NIfTI file's bytes, whether or not it is gzipped. Failures are DataErrors.

#include <string>
#include <string_view>

#include "columns/buffers.h"

namespace shardsmith::nifti {

/// Gzip cannot be read at random, so such a file is expanded into memory.
constexpr int64_t kMostExpandedBytes = int64_t{16} << 30;

inline bool is_gzip(std::string_view stored) { return stored.starts_with("\x1F\x8B"); }

/// The first `count` bytes, or all if it has fewer. `stored` may be only the start of the file.
std::string first_bytes(std::string_view stored, size_t count);

/// The same for a whole gzipped file, whose checksums are checked.
BufferPtr expanded(const BufferPtr& stored, int64_t size);

}  // namespace shardsmith::nifti
