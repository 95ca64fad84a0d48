// Items are decoded a run at a time, in passes that each vectorize. Scale and offset have a pass
// each, so that no compiler fuses them into an operation that rounds differently from NumPy.

#include <arrow/util/float16.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "array/converted.h"
#include "array/decoding.h"
#include "array/title.h"
#include "base/fail.h"
#include "formats/numpy/byte_order.h"

namespace shardsmith {
namespace {

using arrow::util::Float16;

constexpr int64_t kRunNumbers = 1024;

template <typename Real>
void scale_run(const Decoding& decoding, Real* values, int64_t count) {
  const int64_t parts = decoding.result.kind == 'c' ? 2 : 1;
  const auto apply = [&](double factor, int64_t step, auto operation) {
    const auto narrow = static_cast<Real>(factor);
    if (narrow == factor && step == 1) {
      for (int64_t i = 0; i < count; ++i) values[i] = operation(values[i], narrow);
    } else {
      for (int64_t i = 0; i < count; i += step)
        values[i] = static_cast<Real>(operation(values[i], factor));
    }
  };
  if (decoding.scale) apply(*decoding.scale, 1, std::multiplies());
  if (decoding.offset) apply(*decoding.offset, parts, std::plus());
}

// Numbers are compared in the narrowest float that holds them, or as NumPy does, in a double.
template <typename Stored, typename Real>
void mask_run(const Decoding& decoding, const Stored* stored, Real* values, int64_t count) {
  using Exact =
      std::conditional_t<sizeof(Stored) <= 2 || std::is_same_v<Stored, float>, float, double>;
  constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();
  for (const double missing : decoding.missing) {
    const auto mark = static_cast<Exact>(missing);
    if (mark != missing) continue;
    // Most runs have no mark, and looking is cheaper than choosing between wider numbers.
    int matches = 0;
    for (int64_t i = 0; i < count; ++i) matches += int{static_cast<Exact>(stored[i]) == mark};
    if (matches == 0) continue;
    if (decoding.result.kind != 'c') {
      for (int64_t i = 0; i < count; ++i)
        values[i] = static_cast<Exact>(stored[i]) == mark ? kNan : values[i];
      continue;
    }
    for (int64_t i = 0; i < count; i += 2) {
      if (static_cast<Exact>(stored[i]) == mark && static_cast<Exact>(stored[i + 1]) == 0)
        values[i] = values[i + 1] = kNan;
    }
  }
}

template <typename Stored, typename Real>
void decode_numbers(const Decoding& decoding, const char* from, int64_t total, char* to) {
  std::array<Stored, kRunNumbers> stored;
  std::array<Real, kRunNumbers> values;
  char* const bytes = reinterpret_cast<char*>(stored.data());
  for (int64_t first = 0; first < total; first += kRunNumbers) {
    const int64_t count = std::min(kRunNumbers, total - first);
    if (decoding.stored.big_endian) {
      swap_bytes(from + (first * sizeof(Stored)), count, sizeof(Stored), bytes);
    } else {
      std::memcpy(bytes, from + (first * sizeof(Stored)), count * sizeof(Stored));
    }
    for (int64_t i = 0; i < count; ++i) values[i] = static_cast<Real>(stored[i]);
    mask_run(decoding, stored.data(), values.data(), count);
    scale_run(decoding, values.data(), count);
    if constexpr (std::is_same_v<Stored, Float16>) {
      if (decoding.result.bytes == 2) {
        for (int64_t i = 0; i < count; ++i) stored[i] = Float16(values[i]);
        std::memcpy(to + (first * 2), bytes, count * 2);
        continue;
      }
    }
    std::memcpy(to + (first * sizeof(Real)), values.data(), count * sizeof(Real));
  }
}

template <typename Real>
auto kernel_for(char kind, int64_t bytes) {
  const auto by_size = [&]<typename... Stored>(Stored...) {
    void (*kernel)(const Decoding&, const char*, int64_t, char*) = nullptr;
    ((kernel = sizeof(Stored) == bytes ? decode_numbers<Stored, Real> : kernel), ...);
    return kernel;
  };
  if (kind == 'i') return by_size(int8_t{}, int16_t{}, int32_t{}, int64_t{});
  if (kind == 'u') return by_size(uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{});
  return by_size(Float16(), float{}, double{});
}

Conversion conversion_for(const Decoding& decoding) {
  const Dtype& stored = decoding.stored;
  if (decoding.scale || decoding.offset || !decoding.missing.empty()) {
    const int64_t parts = stored.kind == 'c' ? 2 : 1;
    const auto kernel = decoding.result.bytes / parts == 8
                            ? kernel_for<double>(stored.kind, stored.bytes / parts)
                            : kernel_for<float>(stored.kind, stored.bytes / parts);
    return [=](const char* from, int64_t count, char* to) {
      kernel(decoding, from, count * parts, to);
    };
  }
  if (decoding.result.kind == 'b' && stored.kind != 'b') {
    return [](const char* from, int64_t count, char* to) {
      std::transform(from, from + count, to, [](char byte) { return byte != 0; });
    };
  }
  if (!has_big_endian_part(stored)) return nullptr;
  return [stored](const char* from, int64_t count, char* to) {
    to_native_order(stored, from, count, to);
  };
}

}  // namespace

Array Array::decoded() const {
  Attributes left = attributes();
  const size_t before = left.size();
  Decoding decoding;
  try {
    decoding = take_decoding(store_->dtype, left);
  } catch (const DataError& error) {
    fail<DataError>("{}: {}", title_of(*this), error.what());
  }
  if (left.size() == before && !has_big_endian_part(store_->dtype)) return *this;
  return converted(*this, decoding.result, std::move(left), conversion_for(decoding));
}

}  // namespace shardsmith
