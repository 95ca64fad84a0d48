#include <algorithm>
#include <array>
#include <cstring>

#include "base/shape.h"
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

// In both filters, a `Count` other than zero is the count, so that the loop over the taps unrolls.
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

// Rows are filtered four at a time, as a band in which each column's four pixels lie together. Then
// a tap is one weight for a whole vector.
constexpr int64_t kBandRows = 4;
constexpr int64_t kBandValues = 4 * kBandRows;

void interleave_lines(const int16_t* lines, int64_t stride, int64_t columns, int16_t* band) {
  const hn::ScalableTag<uint64_t> tag;
  const auto line = [&](int64_t i) {
    return reinterpret_cast<const uint64_t*>(lines + (i * stride));
  };
  for (int64_t x = 0; x < columns; x += static_cast<int64_t>(hn::Lanes(tag))) {
    hn::StoreInterleaved4(hn::LoadU(tag, line(0) + x), hn::LoadU(tag, line(1) + x),
                          hn::LoadU(tag, line(2) + x), hn::LoadU(tag, line(3) + x), tag,
                          reinterpret_cast<uint64_t*>(band) + (kBandRows * x));
  }
}

// Each weight is there twice, since a whole word is quicker to spread over a vector.
template <int64_t Count>
void filter_band(const int16_t* HWY_RESTRICT band, const Taps& x,
                 const uint32_t* HWY_RESTRICT weights, uint8_t* HWY_RESTRICT to) {
  const hn::CappedTag<int16_t, kBandValues> tag;
  const hn::Repartition<uint32_t, decltype(tag)> words;
  const hn::Rebind<uint8_t, decltype(tag)> bytes;
  const int64_t count = Count != 0 ? Count : x.count;
  const int64_t begin = x.begin;
  for (const int64_t start : x.starts) {
    const int16_t* const first = band + (kBandValues * (start - begin));
    for (size_t i = 0; i < kBandValues; i += hn::Lanes(tag)) {
      auto sum = hn::Set(tag, 32);
      for (int64_t k = 0; k < count; ++k) {
        sum = hn::Add(sum, hn::MulFixedPoint15(hn::LoadU(tag, first + (kBandValues * k) + i),
                                               hn::BitCast(tag, hn::Set(words, weights[k]))));
      }
      hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<6>(sum)), bytes, to + i);
    }
    weights += count;
    to += kBandValues;
  }
}

// By way of `spare`, since the last vector of a row is not full.
void separate_rows(const uint8_t* band, const Pixels& to, int64_t top, uint32_t* spare) {
  const hn::ScalableTag<uint32_t> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const int64_t width = to.width;
  const int64_t stride = width + lanes;
  for (int64_t x = 0; x < width; x += lanes) {
    hn::Vec<decltype(tag)> a, b, c, d;
    hn::LoadInterleaved4(tag, reinterpret_cast<const uint32_t*>(band) + (kBandRows * x), a, b, c,
                         d);
    hn::StoreU(a, tag, spare + x);
    hn::StoreU(b, tag, spare + stride + x);
    hn::StoreU(c, tag, spare + (2 * stride) + x);
    hn::StoreU(d, tag, spare + (3 * stride) + x);
  }
  for (int64_t i = 0; i < std::min(kBandRows, to.height - top); ++i) {
    std::memcpy(to.row(top + i), spare + (i * stride), 4 * width);
  }
}

Pixels resample_vectors(const Pixels& from, const Taps& x, const Taps& y) {
  static constexpr std::array kColumnFilters = {filter_columns<0>, filter_columns<1>,
                                                filter_columns<2>, filter_columns<3>,
                                                filter_columns<4>, filter_columns<5>};
  static constexpr std::array kBandFilters = {filter_band<0>, filter_band<1>, filter_band<2>,
                                              filter_band<3>, filter_band<4>, filter_band<5>};
  const auto down = kColumnFilters[y.count < std::ssize(kColumnFilters) ? y.count : 0];
  const auto across = kBandFilters[x.count < std::ssize(kBandFilters) ? x.count : 0];
  std::vector<uint32_t> weights(x.weights.size());
  std::ranges::transform(x.weights, weights.begin(), [](uint16_t one) { return one * 0x10001U; });

  Pixels to({0, 0, std::ssize(x.starts), std::ssize(y.starts)});
  const int64_t columns = x.end - x.begin;
  // In whole vectors, of any length.
  const int64_t stride = 4 * divide_up(std::max(columns, to.width) + 64, 64) * 64;
  const BufferPtr scratch = allocate<int16_t>(2 * kBandRows * stride);
  auto* const lines = scratch->mutable_data_as<int16_t>();
  int16_t* const band = lines + (kBandRows * stride);
  for (int64_t top = 0; top < to.height; top += kBandRows) {
    for (int64_t i = 0; i < kBandRows; ++i) {
      const int64_t row = std::min(top + i, to.height - 1);
      down(from.row(y.starts[row] - from.top) + (4 * (x.begin - from.left)), 4 * from.width,
           4 * columns, &y.weights[row * y.count], y.count, lines + (i * stride));
    }
    interleave_lines(lines, stride, columns, band);
    across(band, x, weights.data(), reinterpret_cast<uint8_t*>(lines));
    separate_rows(reinterpret_cast<uint8_t*>(lines), to, top, reinterpret_cast<uint32_t*>(band));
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
