#include "formats/zarr/numbers.h"

#include <arrow/util/float16.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace shardsmith::zarr {
namespace {

using Half = arrow::util::Float16;

template <typename Visit>
void with_type(const Dtype& dtype, const Visit& visit) {
  const auto by_size = [&](auto one, auto two, auto four, auto eight) {
    if (dtype.bytes == 1) return visit(one);
    if (dtype.bytes == 2) return visit(two);
    return dtype.bytes == 4 ? visit(four) : visit(eight);
  };
  if (dtype.kind == 'f') return by_size(Half{}, Half{}, float{}, double{});
  if (dtype.kind == 'u') return by_size(uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{});
  by_size(int8_t{}, int16_t{}, int32_t{}, int64_t{});
}

// What no integer can hold has no defined result in NumPy, and becomes zero.
template <typename To, typename From>
To converted(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return converted<To>(value.ToDouble());
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half::FromDouble(static_cast<double>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (value >= 0x1p63 && value < 0x1p64) return static_cast<To>(static_cast<uint64_t>(value));
    return value >= -0x1p63 && value < 0x1p63 ? static_cast<To>(static_cast<int64_t>(value)) : To{};
  } else {
    return static_cast<To>(value);
  }
}

// Passes the items through change(span), as the widest type of their kind.
template <typename Wide, typename Change>
void transform_as(std::string_view items, const Dtype& from, const Dtype& to, char* out,
                  const Change& change) {
  constexpr size_t kBatch = 512;
  std::array<Wide, kBatch> wide{};
  std::array<char, kBatch * 8> bytes{};
  while (std::ssize(items) >= from.bytes) {
    const size_t count = std::min(kBatch, items.size() / from.bytes);
    items.remove_prefix(items.copy(bytes.data(), count * from.bytes));
    if (from.big_endian) swap_words({bytes.data(), count * from.bytes}, from.bytes);
    with_type(from, [&]<typename T>(T item) {
      for (size_t i = 0; i < count; ++i) {
        std::memcpy(static_cast<void*>(&item), &bytes[i * sizeof item], sizeof item);
        wide[i] = converted<Wide>(item);
      }
    });
    change(std::span(wide).first(count));
    with_type(to, [&]<typename T>(T item) {
      for (size_t i = 0; i < count; ++i) {
        item = converted<T>(wide[i]);
        std::memcpy(out + (i * sizeof item), &item, sizeof item);
      }
    });
    if (to.big_endian) swap_words({out, count * to.bytes}, to.bytes);
    out += count * to.bytes;
  }
}

// The result of one operation on floats of this size, from that on doubles.
double rounded(double value, int64_t bytes) {
  if (bytes == 2) return Half::FromDouble(value).ToDouble();
  return bytes == 4 ? static_cast<float>(value) : value;
}

// The size of the float that NumPy adds two types in, of which one is a float.
int64_t common_float_bytes(const Dtype& a, const Dtype& b) {
  const auto needed = [](const Dtype& type) { return type.bytes * (type.kind == 'f' ? 1 : 2); };
  return std::min<int64_t>(std::max(needed(a), needed(b)), 8);
}

template <typename Word>
void swap_as(std::span<char> bytes, Word (*swap)(Word)) {
  for (size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    word = swap(word);
    std::memcpy(&bytes[at], &word, sizeof word);
  }
}

}  // namespace

bool is_real(const Dtype& dtype) {
  return std::string_view("iufMm").find(dtype.kind) != std::string_view::npos && dtype.bytes <= 8;
}

void cast_items(std::string_view items, const Dtype& from, const Dtype& to, char* out) {
  const auto keep = [](auto /*values*/) {};
  if (from.kind == 'f' || to.kind == 'f') return transform_as<double>(items, from, to, out, keep);
  transform_as<uint64_t>(items, from, to, out, keep);
}

void unscale_items(std::string_view items, const Dtype& from, double scale, double offset,
                   const Dtype& to, char* out) {
  const int64_t bytes = from.kind == 'f' ? from.bytes : 8;
  scale = rounded(scale, bytes);
  offset = rounded(offset, bytes);
  transform_as<double>(items, from, to, out, [&](std::span<double> values) {
    for (double& value : values) value = rounded(rounded(value / scale, bytes) + offset, bytes);
  });
}

void accumulate_items(std::string_view items, const Dtype& from, const Dtype& to, char* out) {
  if (from.kind != 'f' && to.kind != 'f') {
    uint64_t sum = 0;
    return transform_as<uint64_t>(items, from, to, out, [&](std::span<uint64_t> values) {
      for (uint64_t& value : values) value = sum += value;
    });
  }
  const int64_t bytes = common_float_bytes(from, to);
  double sum = -0.0;
  transform_as<double>(items, from, to, out, [&](std::span<double> values) {
    for (double& value : values) value = sum = rounded(sum + value, bytes);
  });
}

int64_t word_bytes(const Dtype& dtype) {
  if (dtype.kind == 'S' || dtype.kind == 'V') return 1;
  if (dtype.kind == 'U') return 4;
  return dtype.kind == 'c' ? dtype.bytes / 2 : dtype.bytes;
}

void swap_words(std::span<char> bytes, int64_t width) {
  if (width == 2) return swap_as<uint16_t>(bytes, [](uint16_t w) { return __builtin_bswap16(w); });
  if (width == 4) return swap_as<uint32_t>(bytes, [](uint32_t w) { return __builtin_bswap32(w); });
  for (size_t at = 0; width > 1 && at + width <= bytes.size(); at += width)
    std::ranges::reverse(bytes.subspan(at, width));
}

}  // namespace shardsmith::zarr
