#include "simulation/moments.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace shardsmith {
namespace {

constexpr size_t kMomentLanes = 8;
constexpr size_t kMomentBlock = 2048;

template <typename T>
double number_at(const char* items, size_t i) {
  T value;
  std::memcpy(&value, items + (i * sizeof(T)), sizeof(T));
  return static_cast<double>(value);
}

template <typename T>
Moments one_by_one(const char* items, size_t count) {
  Moments all;
  for (size_t i = 0; i < count; ++i) {
    const double x = number_at<T>(items, i);
    all.add(std::isfinite(x) ? Moments{1, 0, x, x, x, 0} : Moments{.non_finite = 1});
  }
  return all;
}

template <typename T>
Moments without_non_finite(const char* items, size_t count);

// Sums are taken around the block's first number, so that a large mean costs no digits. The count
// is a multiple of the lanes.
template <typename T, bool kIsFinite = false>
Moments in_lanes(const char* items, size_t count) {
  using Pair = double __attribute__((vector_size(16)));
  constexpr size_t kPairs = kMomentLanes / 2;
  const double first = number_at<T>(items, 0);
  std::array<Pair, kPairs> sums{};
  std::array<Pair, kPairs> squares{};
  std::array<Pair, 2> low = {Pair{first, first}, Pair{first, first}};
  std::array<Pair, 2> high = low;
  for (size_t i = 0; i < count; i += kMomentLanes) {
    for (size_t k = 0; k < kPairs; ++k) {
      const Pair x = {number_at<T>(items, i + (2 * k)), number_at<T>(items, i + (2 * k) + 1)};
      const Pair offset = x - first;
      sums[k] += offset;
      squares[k] += offset * offset;
      low[k % 2] = low[k % 2] < x ? low[k % 2] : x;
      high[k % 2] = high[k % 2] > x ? high[k % 2] : x;
    }
  }
  const auto total = [](const std::array<Pair, kPairs>& parts) {
    const Pair both = (parts[0] + parts[1]) + (parts[2] + parts[3]);
    return both[0] + both[1];
  };
  const double sum = total(sums);
  if (!std::isfinite(total(squares)))
    return kIsFinite ? one_by_one<T>(items, count) : without_non_finite<T>(items, count);
  const double shift = sum / static_cast<double>(count);
  return {static_cast<int64_t>(count),
          0,
          std::min({low[0][0], low[0][1], low[1][0], low[1][1]}),
          std::max({high[0][0], high[0][1], high[1][0], high[1][1]}),
          first + shift,
          std::max(total(squares) - (sum * shift), 0.0)};
}

// Of one block. Land in an ocean's field is NaN, so this is common.
template <typename T>
Moments without_non_finite(const char* items, size_t count) {
  std::array<double, kMomentBlock> finite;
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    finite[kept] = number_at<T>(items, i);
    kept += std::isfinite(finite[kept]) ? 1 : 0;
  }
  const char* const bytes = reinterpret_cast<const char*>(finite.data());
  const size_t whole = kept / kMomentLanes * kMomentLanes;
  Moments all = whole > 0 ? in_lanes<double, true>(bytes, whole) : Moments();
  all.add(one_by_one<double>(bytes + (whole * sizeof(double)), kept - whole));
  all.non_finite = static_cast<int64_t>(count - kept);
  return all;
}

template <typename T>
Moments moments_as(std::string_view bytes) {
  const size_t count = bytes.size() / sizeof(T);
  const size_t whole = count / kMomentLanes * kMomentLanes;
  Moments all;
  for (size_t at = 0; at < whole; at += kMomentBlock) {
    all.add(in_lanes<T>(bytes.data() + (at * sizeof(T)), std::min(kMomentBlock, whole - at)));
  }
  all.add(one_by_one<T>(bytes.data() + (whole * sizeof(T)), count - whole));
  return all;
}

}  // namespace

// Chan, Golub and LeVeque's rule for joining two summaries.
void Moments::add(const Moments& other) {
  non_finite += other.non_finite;
  if (other.count == 0) return;
  const double share = static_cast<double>(other.count) / static_cast<double>(count + other.count);
  const double distance = other.mean - mean;
  squares += other.squares + (static_cast<double>(count) * share * distance * distance);
  mean += distance * share;
  count += other.count;
  minimum = std::min(minimum, other.minimum);
  maximum = std::max(maximum, other.maximum);
}

Moments moments_of(std::string_view dtype, std::string_view bytes) {
  if (dtype == "<f8") return moments_as<double>(bytes);
  if (dtype == "<f4") return moments_as<float>(bytes);
  if (dtype == "<i8") return moments_as<int64_t>(bytes);
  if (dtype == "<i4") return moments_as<int32_t>(bytes);
  if (dtype == "<i2") return moments_as<int16_t>(bytes);
  if (dtype == "|i1") return moments_as<int8_t>(bytes);
  if (dtype == "<u8") return moments_as<uint64_t>(bytes);
  if (dtype == "<u4") return moments_as<uint32_t>(bytes);
  if (dtype == "<u2") return moments_as<uint16_t>(bytes);
  if (dtype == "|u1") return moments_as<uint8_t>(bytes);
  return {};
}

}  // namespace shardsmith
