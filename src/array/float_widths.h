#pragma once

#include <cstdint>
#include <span>

namespace shardsmith {

/// Rounds `count` doubles to floats. The two sides lie apart, and need not be aligned. Throws
/// DataError for a finite value that would become infinite, unless it is one of the `marks` of
/// missing values, which becomes the largest float of its sign.
void round_to_float32(const char* from, int64_t count, char* to,
                      std::span<const double> marks = {});

}  // namespace shardsmith
