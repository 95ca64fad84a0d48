#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

namespace shardsmith {

/// A summary of finite numbers.
struct Moments {
  int64_t count = 0;
  /// How many were NaN or infinite, and are left out.
  int64_t non_finite = 0;
  double minimum = std::numeric_limits<double>::infinity();
  double maximum = -std::numeric_limits<double>::infinity();
  double mean = 0;
  /// The sum of the squared differences from the mean.
  double squares = 0;

  void add(const Moments& other);
};

/// Of little-endian integers, float32 and float64; empty for any other dtype. The result is the
/// same on every machine.
Moments moments_of(std::string_view dtype, std::string_view bytes);

}  // namespace shardsmith
