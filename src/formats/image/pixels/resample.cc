#include "formats/image/pixels/resample.h"

#include <algorithm>
#include <cmath>

namespace shardsmith::image {
namespace {

// The cubic is Keys's, with a = -0.5.
double filter_weight(Filter filter, double distance) {
  const double x = std::abs(distance);
  if (filter == Filter::kBilinear) return std::max(1 - x, 0.0);
  if (x < 1) return (((1.5 * x) - 2.5) * x * x) + 1;
  return x < 2 ? -0.5 * (x - 1) * (x - 2) * (x - 2) : 0;
}

// A value with seven bits of fraction, times a weight, has six.
int weighted(int value, int weight) { return ((value * weight) + (1 << 14)) >> 15; }

}  // namespace

Taps::Taps(const ViewAxis& axis, Filter filter) : starts(axis.size) {
  const double step = axis.step();
  const double widening = std::max(step, 1.0);
  const double reach = (filter == Filter::kBilinear ? 1 : 2) * widening;
  const auto whole = [&](double place) {
    return std::clamp<int64_t>(static_cast<int64_t>(place), 0, axis.extent);
  };
  const int64_t least = axis.is_cut_first ? whole(axis.begin) : 0;
  const int64_t most = axis.is_cut_first ? whole(std::ceil(axis.end)) : axis.extent;
  const auto centre_of = [&](int64_t i) {
    return axis.begin + ((static_cast<double>(i) + 0.5) * step);
  };
  const auto first_of = [&](int64_t i) {
    return std::max(whole(centre_of(i) - reach + 0.5), least);
  };
  const auto end_of = [&](int64_t i) { return std::min(whole(centre_of(i) + reach + 0.5), most); };
  begin = first_of(0);
  end = end_of(axis.size - 1);
  for (int64_t i = 0; i < axis.size; ++i) count = std::max(count, end_of(i) - first_of(i));

  weights.resize(axis.size * count);
  std::vector<double> sums(count);
  for (int64_t i = 0; i < axis.size; ++i) {
    const int64_t place = axis.is_reversed ? axis.size - 1 - i : i;
    const int64_t start = starts[place] = std::min(first_of(i), end - count);
    const double offset = static_cast<double>(start) + 0.5 - centre_of(i);
    double total = 0;
    for (int64_t k = 0; k < count; ++k) {
      sums[k] = total += filter_weight(filter, (offset + static_cast<double>(k)) / widening);
    }
    // Rounding the running sum keeps the total exact.
    int64_t given = 0;
    for (int64_t k = 0; k < count; ++k) {
      const int64_t due = std::lrint(sums[k] * (kOne / total));
      weights[(place * count) + k] = static_cast<int16_t>(due - std::exchange(given, due));
    }
  }
}

Pixels resample_plain(const Pixels& from, const Taps& x, const Taps& y) {
  Pixels to({0, 0, std::ssize(x.starts), std::ssize(y.starts)});
  std::vector<int> line(4 * (x.end - x.begin));
  for (int64_t row = 0; row < to.height; ++row) {
    for (int64_t i = 0; i < std::ssize(line); ++i) {
      int sum = 0;
      for (int64_t k = 0; k < y.count; ++k) {
        const int value = from.row(y.starts[row] + k - from.top)[(4 * (x.begin - from.left)) + i];
        sum += weighted(value << 7, y.weights[(row * y.count) + k]);
      }
      line[i] = std::clamp(sum, 0, 255 << 6) << 1;
    }
    for (int64_t i = 0; i < 4 * to.width; ++i) {
      int sum = 0;
      for (int64_t k = 0; k < x.count; ++k) {
        sum += weighted(line[(4 * (x.starts[i / 4] + k - x.begin)) + (i % 4)],
                        x.weights[(i / 4 * x.count) + k]);
      }
      to.row(row)[i] = static_cast<uint8_t>(std::clamp((sum + 32) >> 6, 0, 255));
    }
  }
  return to;
}

}  // namespace shardsmith::image
