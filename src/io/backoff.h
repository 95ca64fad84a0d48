#pragma once

#include <algorithm>
#include <chrono>

#include "base/permutation.h"

namespace shardsmith::io {

/// The pause after a request has failed so many times. It doubles from 0.1 s up to 10 s, less up to
/// a half at random, which keeps many clients from coming back at one moment.
inline std::chrono::duration<double> backoff_pause(int failures) {
  const uint64_t seed = scramble(std::chrono::steady_clock::now().time_since_epoch().count());
  const double longest = std::min(0.05 * (1 << std::min(failures, 10)), 10.0);
  return std::chrono::duration<double>(longest * (0.5 + (static_cast<double>(seed % 1024) / 2048)));
}

}  // namespace shardsmith::io
