// Coded data has a stuffed 0xFF every few hundred bytes, which would make memchr stop and
// mispredict. Testing each byte together with its successor stops only at markers.

#include "formats/image/jpeg_marker.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/image/jpeg_marker.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardsmith::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

size_t find_marker(std::string_view bytes, size_t at) {
  const hn::ScalableTag<uint8_t> tag;
  const size_t width = hn::Lanes(tag);
  const auto* const data = reinterpret_cast<const uint8_t*>(bytes.data());
  const auto ones = hn::Set(tag, 0xFF);
  for (; at + width < bytes.size(); at += width) {
    const auto next = hn::LoadU(tag, data + at + 1);
    const auto restart = hn::Eq(hn::And(next, hn::Set(tag, 0xF8)), hn::Set(tag, 0xD0));
    const auto harmless = hn::Or(restart, hn::Or(hn::Eq(next, hn::Zero(tag)), hn::Eq(next, ones)));
    if (!hn::AllFalse(tag, hn::AndNot(harmless, hn::Eq(hn::LoadU(tag, data + at), ones)))) break;
  }
  return find_jpeg_marker_plain(bytes, at);
}

}  // namespace shardsmith::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardsmith::image {

HWY_EXPORT(find_marker);

size_t find_jpeg_marker(std::string_view bytes, size_t from) {
  return HWY_DYNAMIC_DISPATCH(find_marker)(bytes, from);
}

}  // namespace shardsmith::image
#endif
