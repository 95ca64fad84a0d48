#include "formats/zarr/numbers.h"

#include <arrow/util/float16.h>

#include <algorithm>
#include <array>

namespace shardsmith::zarr {
namespace {

using Half = arrow::util::Float16;

// Passes the items through change(span), as doubles or as unsigned integers, which wrap.
template <typename Wide, typename Change>
void transform_as(std::string_view items, const Dtype& from, const Dtype& to, char* out,
                  const Change& change) {
  const Dtype wide_type{std::is_floating_point_v<Wide> ? 'f' : 'u', sizeof(Wide)};
  std::array<Wide, 512> wide{};
  char* const bytes = reinterpret_cast<char*>(wide.data());
  while (std::ssize(items) >= from.bytes) {
    const size_t count = std::min(wide.size(), items.size() / from.bytes);
    cast_items(items.substr(0, count * from.bytes), from, wide_type, bytes);
    change(std::span(wide).first(count));
    cast_items({bytes, count * sizeof(Wide)}, wide_type, to, out);
    items.remove_prefix(count * from.bytes);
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

}  // namespace

bool is_real(const Dtype& dtype) {
  return std::string_view("iufMm").find(dtype.kind) != std::string_view::npos && dtype.bytes <= 8;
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

}  // namespace shardsmith::zarr
