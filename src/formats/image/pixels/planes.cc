#include "formats/image/pixels/planes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/image/pixels/planes.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardsmith::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// These go from pixel `at` for as long as a vector is full, and return where they stopped.
template <typename Tag>
size_t write_bytes(Tag tag, const uint8_t* from, size_t at, size_t count, uint8_t* to) {
  for (; at + hn::Lanes(tag) <= count; at += hn::Lanes(tag)) {
    hn::Vec<Tag> red, green, blue, alpha;
    hn::LoadInterleaved4(tag, from + (4 * at), red, green, blue, alpha);
    hn::StoreU(red, tag, to + at);
    hn::StoreU(green, tag, to + count + at);
    hn::StoreU(blue, tag, to + (2 * count) + at);
  }
  return at;
}

template <typename Tag, typename Float>
size_t write_floats(Tag tag, const uint8_t* from, size_t at, size_t count, int channel,
                    const PlaneFormat& format, Float* to) {
  const hn::RebindToSigned<Tag> words;
  const auto offset = hn::Set(tag, format.offset[channel]);
  const auto factor = hn::Set(tag, format.factor[channel]);
  for (; at + hn::Lanes(tag) <= count; at += hn::Lanes(tag)) {
    const auto pixels = hn::LoadU(words, reinterpret_cast<const int32_t*>(from) + at);
    const auto bytes = hn::And(hn::ShiftRightSame(pixels, 8 * channel), hn::Set(words, 255));
    const auto values = hn::Mul(hn::Sub(hn::ConvertTo(tag, bytes), offset), factor);
    if constexpr (sizeof(Float) == 4) {
      hn::StoreU(values, tag, to + at);
    } else {
      const hn::Rebind<Float, Tag> halves;
      hn::StoreU(hn::DemoteTo(halves, values), halves, to + at);
    }
  }
  return at;
}

template <typename Float>
void write_float_planes(const uint8_t* from, size_t count, const PlaneFormat& format, Float* to) {
  for (int channel = 0; channel < 3; ++channel, to += count) {
    const size_t at = write_floats(hn::ScalableTag<float>(), from, 0, count, channel, format, to);
    write_floats(hn::CappedTag<float, 1>(), from, at, count, channel, format, to);
  }
}

void planes_by_vectors(const Pixels& pixels, const PlaneFormat& format, std::byte* to) {
  const uint8_t* const from = pixels.row(0);
  const size_t count = pixels.width * pixels.height;
  if (format.type == PlaneFormat::kFloat32) {
    write_float_planes(from, count, format, reinterpret_cast<float*>(to));
  } else if (format.type == PlaneFormat::kFloat16) {
    write_float_planes(from, count, format, reinterpret_cast<hwy::float16_t*>(to));
  } else {
    auto* const bytes = reinterpret_cast<uint8_t*>(to);
    const size_t at = write_bytes(hn::ScalableTag<uint8_t>(), from, 0, count, bytes);
    write_bytes(hn::CappedTag<uint8_t, 1>(), from, at, count, bytes);
  }
}

}  // namespace shardsmith::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardsmith::image {

HWY_EXPORT(planes_by_vectors);

void write_planes(const Pixels& pixels, const PlaneFormat& format, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(planes_by_vectors)(pixels, format, to);
}

}  // namespace shardsmith::image
#endif
