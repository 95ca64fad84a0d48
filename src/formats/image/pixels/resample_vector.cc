#include <algorithm>
#include <array>

#include "formats/image/pixels/resample.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/image/pixels/resample_vector.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardsmith::image::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR

Pixels resample_vectors(const Pixels& from, const Taps& x, const Taps& y) {
  return resample_plain(from, x, y);
}

#else

namespace hn = hwy::HWY_NAMESPACE;

// In these two, a `Count` other than zero is the count, so that the loop over the taps unrolls.
template <int64_t Count>
void filter_columns(const uint8_t* HWY_RESTRICT top, int64_t stride, int64_t values,
                    const int16_t* HWY_RESTRICT weights, int64_t count,
                    int16_t* HWY_RESTRICT line) {
  const hn::ScalableTag<int16_t> tag;
  const hn::Rebind<uint8_t, decltype(tag)> bytes;
  if (Count != 0) count = Count;
  for (int64_t i = 0; i < values; i += static_cast<int64_t>(hn::Lanes(tag))) {
    auto sum = hn::Zero(tag);
    for (int64_t k = 0; k < count; ++k) {
      const auto value = hn::PromoteTo(tag, hn::LoadU(bytes, top + (k * stride) + i));
      sum = hn::Add(sum, hn::MulFixedPoint15(hn::ShiftLeft<7>(value), hn::Set(tag, weights[k])));
    }
    sum = hn::Min(hn::Max(sum, hn::Zero(tag)), hn::Set(tag, 255 << 6));
    hn::StoreU(hn::Add(sum, sum), tag, line + i);
  }
}

// A vector holds two neighbouring pixels, so each weight is there once for each channel, and taps
// are counted in pairs. Two pixels are made at a time.
struct RowTaps {
  explicit RowTaps(const Taps& x)
      : pairs((x.count + 1) / 2),
        offsets(x.starts.size() + 1),
        weights(offsets.size() * pairs * 8) {
    for (int64_t i = 0; i < std::ssize(x.starts); ++i) {
      offsets[i] = static_cast<int32_t>(4 * (x.starts[i] - x.begin));
      for (int64_t k = 0; k < x.count; ++k) {
        std::fill_n(&weights[(i * pairs * 8) + (4 * k)], 4, x.weights[(i * x.count) + k]);
      }
    }
  }

  int64_t pairs;
  std::vector<int32_t> offsets;
  std::vector<int16_t> weights;
};

template <int64_t Count>
void filter_row(const int16_t* HWY_RESTRICT line, const RowTaps& taps, int64_t width,
                uint8_t* HWY_RESTRICT to) {
  const hn::FixedTag<int16_t, 8> tag;
  const hn::Rebind<uint8_t, decltype(tag)> bytes;
  const int64_t pairs = Count != 0 ? Count : taps.pairs;
  const int32_t* const offsets = taps.offsets.data();
  const int16_t* weights = taps.weights.data();
  for (int64_t i = 0; i < width; i += 2, weights += 16 * pairs) {
    auto first = hn::Zero(tag);
    auto second = hn::Zero(tag);
    for (int64_t k = 0; k < 8 * pairs; k += 8) {
      first = hn::Add(first, hn::MulFixedPoint15(hn::LoadU(tag, line + offsets[i] + k),
                                                 hn::LoadU(tag, weights + k)));
      second = hn::Add(second, hn::MulFixedPoint15(hn::LoadU(tag, line + offsets[i + 1] + k),
                                                   hn::LoadU(tag, weights + (8 * pairs) + k)));
    }
    const auto sum =
        hn::Add(hn::ConcatLowerLower(tag, second, first), hn::ConcatUpperUpper(tag, second, first));
    hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<6>(hn::Add(sum, hn::Set(tag, 32)))), bytes,
               to + (4 * i));
  }
}

Pixels resample_vectors(const Pixels& from, const Taps& x, const Taps& y) {
  static constexpr std::array kColumnFilters = {filter_columns<0>, filter_columns<1>,
                                                filter_columns<2>, filter_columns<3>,
                                                filter_columns<4>, filter_columns<5>};
  static constexpr std::array kRowFilters = {filter_row<0>, filter_row<1>, filter_row<2>,
                                             filter_row<3>};
  const RowTaps row_taps(x);
  const auto down = kColumnFilters[y.count < std::ssize(kColumnFilters) ? y.count : 0];
  const auto across = kRowFilters[row_taps.pairs < std::ssize(kRowFilters) ? row_taps.pairs : 0];
  Pixels to({0, 0, std::ssize(x.starts), std::ssize(y.starts)});
  const int64_t values = 4 * (x.end - x.begin);
  std::vector<int16_t> line(values + Pixels::kSlack);
  for (int64_t row = 0; row < to.height; ++row) {
    down(from.row(y.starts[row] - from.top) + (4 * (x.begin - from.left)), 4 * from.width, values,
         &y.weights[row * y.count], y.count, line.data());
    across(line.data(), row_taps, to.width, to.row(row));
  }
  return to;
}

#endif

}  // namespace shardsmith::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardsmith::image {

HWY_EXPORT(resample_vectors);

Pixels resample(const Pixels& from, const Taps& x, const Taps& y) {
  return HWY_DYNAMIC_DISPATCH(resample_vectors)(from, x, y);
}

}  // namespace shardsmith::image
#endif
