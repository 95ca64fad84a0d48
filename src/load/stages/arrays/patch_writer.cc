#include "load/stages/arrays/patch_writer.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "formats/numpy/byte_order.h"
#include "formats/numpy/numbers.h"
#include "load/stages/arrays/array_columns.h"

namespace shardsmith {
namespace {

bool holds_value(const Dtype& dtype, double value) {
  if (dtype.kind == 'f') {
    const double largest = dtype.bytes == 2 ? 65504 : std::numeric_limits<float>::max();
    return dtype.bytes == 8 || !std::isfinite(value) || std::abs(value) <= largest;
  }
  const int bits =
      dtype.kind == 'b' ? 1 : static_cast<int>(8 * dtype.bytes) - int{dtype.kind == 'i'};
  const double end = std::ldexp(1, bits);
  return value == std::floor(value) && value < end && value >= (dtype.kind == 'i' ? -end : 0);
}

// Whether every value of `narrow` keeps its meaning.
bool holds_all_of(const Dtype& wide, const Dtype& narrow) {
  if (narrow.kind == 'b') return true;
  return wide.bytes > narrow.bytes && (wide.kind == 'f' || narrow.kind != 'f');
}

void fill_with(std::span<char> out, const Dtype& dtype, double value) {
  std::ranges::fill(out, 0);
  if (value == 0 || out.empty()) return;
  cast_items({reinterpret_cast<const char*>(&value), sizeof value}, {'f', 8}, dtype, out.data());
  for (size_t done = dtype.bytes; done < out.size(); done *= 2)
    std::memcpy(&out[done], out.data(), std::min(done, out.size() - done));
}

}  // namespace

PatchWriter::PatchWriter(const std::string& column, const LoaderOptions& options)
    : column_(column) {
  if (!options.crop.empty() && !options.pad.empty()) {
    const auto own = options.pad.find(options.pad.contains(column) ? column : "");
    pad_ = own == options.pad.end() ? 0 : own->second;
  }
  if (const ColumnStats* const stats = stats_for(column, options))
    normalizer_.emplace(column, *stats);
}

Dtype PatchWriter::dtype_for(const Dtype& stored, Warnings& warnings) const {
  if (normalizer_) {
    if (auto warning = classes_warning(column_, stored)) warnings.add(std::move(*warning));
  }
  Dtype own = normalizer_ ? Dtype{'f', 4} : native_dtype(stored);
  const double pad = pad_.value_or(0);
  if (pad == 0 || (is_real_number(own) && holds_value(own, pad))) return own;
  if (is_real_number(own) && !normalizer_) {
    for (const Dtype& wide : {Dtype{'i', 1}, {'i', 2}, {'i', 4}, {'i', 8}, {'f', 4}, {'f', 8}}) {
      if (holds_all_of(wide, own) && holds_value(wide, pad)) return wide;
    }
  }
  fail<UsageError>("'{}' is of {}, which cannot hold the padding {}", printable(column_),
                   printable(own.text()), pad);
}

void PatchWriter::write(const ArrayBox& array, const Box& box, const Dtype& dtype,
                        const Shape& shape, std::span<char> out, int threads) const {
  const Dtype stored = native_dtype(array.dtype());
  const int64_t count = volume(box.shape);
  const BufferPtr unpadded = box.shape == shape ? nullptr : allocate<char>(count * dtype.bytes);
  const std::span<char> values = unpadded ? unpadded->mutable_span_as<char>() : out;
  const bool converts = stored.kind != dtype.kind || stored.bytes != dtype.bytes;
  const BufferPtr unconverted = converts ? allocate<char>(count * stored.bytes) : nullptr;
  const std::span<char> items = converts ? unconverted->mutable_span_as<char>() : values;

  array.read(box, items, threads);
  if (normalizer_) {
    normalizer_->apply(stored, items.data(), box.shape, reinterpret_cast<float*>(values.data()),
                       {box.start, array.shape()});
  } else if (converts) {
    cast_items({items.data(), items.size()}, stored, dtype, values.data());
  }
  if (!unpadded) return;
  fill_with(out, dtype, pad_.value_or(0));
  if (count == 0) return;
  copy_selection({values.data(), strides_of(box.shape, dtype.bytes)}, dtype.bytes,
                 clipped(select({}, shape, dtype.bytes), box.shape), out.data(), 1);
}

}  // namespace shardsmith
