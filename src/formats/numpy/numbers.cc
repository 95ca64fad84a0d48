#include "formats/numpy/numbers.h"

#include <algorithm>
#include <array>

#include "formats/numpy/byte_order.h"

namespace shardsmith {
namespace {

template <typename To, typename From>
To cast_number(From value) {
  if constexpr (std::is_same_v<To, arrow::util::Float16>) {
    return To::FromDouble(static_cast<double>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (value >= 0x1p63 && value < 0x1p64) return static_cast<To>(static_cast<uint64_t>(value));
    return value >= -0x1p63 && value < 0x1p63 ? static_cast<To>(static_cast<int64_t>(value)) : To{};
  } else {
    return static_cast<To>(value);
  }
}

// Going through one wide type takes a loop for each type, and not for each pair of them.
template <typename Wide>
void cast_through(std::string_view items, const Dtype& from, const Dtype& to, char* out) {
  constexpr int64_t kAtOnce = 512;
  std::array<Wide, kAtOnce> wide;
  std::array<char, kAtOnce * 8> swapped;
  for (; std::ssize(items) >= from.bytes; out += kAtOnce * to.bytes) {
    const int64_t count = std::min(kAtOnce, std::ssize(items) / from.bytes);
    if (from.big_endian) swap_bytes(items.data(), count, from.bytes, swapped.data());
    const char* const native = from.big_endian ? swapped.data() : items.data();
    visit_number_type(from, [&]<typename Number>(Number) {
      for (int64_t i = 0; i < count; ++i) wide[i] = cast_number<Wide>(item_at<Number>(native, i));
    });
    visit_number_type(to, [&]<typename Number>(Number) {
      for (int64_t i = 0; i < count; ++i) {
        const auto value = cast_number<Number>(wide[i]);
        std::memcpy(out + (i * sizeof value), &value, sizeof value);
      }
    });
    if (to.big_endian) swap_bytes(out, count, to.bytes, out);
    if (count < kAtOnce) return;
    items.remove_prefix(count * from.bytes);
  }
}

}  // namespace

void cast_items(std::string_view items, const Dtype& from, const Dtype& to, char* out) {
  if (from.kind == 'f' || to.kind == 'f') return cast_through<double>(items, from, to, out);
  cast_through<uint64_t>(items, from, to, out);
}

}  // namespace shardsmith
