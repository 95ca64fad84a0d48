#include "dataset/arrays/summaries.h"

#include <algorithm>

#include "base/text.h"
#include "dataset/arrays/boxes.h"
#include "dataset/arrays/stored_values.h"
#include "dataset/arrays/tensor_columns.h"
#include "formats/numpy/byte_order.h"
#include "formats/numpy/numbers.h"

namespace shardsmith {
void require_real(const std::string& name, const Dtype& dtype) {
  if (!is_real_number(dtype))
    fail<DataError>("its '{}' is of {}, and not of real numbers", printable(name),
                    printable(dtype.text()));
}

ChannelMoments summarize_column(const arrow::Field& field, const Run& rows,
                                const std::optional<AxisName>& axis, int64_t& row) {
  ChannelMoments total;
  const auto add = [&](const Run& run, const Shape& shape, int place) {
    const Items items = items_of(run);
    total.add(ChannelMoments::of(items.dtype, std::string_view(*items.bytes), shape, place));
  };
  if (!axis || storage_of(field.type())->num_fields() == 0) {
    for_each_run_of_items(rows, [&](const Run& run) { add(run, {}, -1); });
    return total;
  }
  // Rows of one shape that adjoin are taken together.
  std::optional<DenseRow> alike;
  const auto flush = [&] {
    if (!alike) return;
    Dims dims = dims_of(field);
    if (dims.size() != alike->shape.size()) dims.clear();
    add(alike->items, alike->shape, find_axis({field.name(), alike->shape, dims}, *axis));
  };
  for (int64_t next = rows.start; next < rows.start + rows.length; ++next) {
    const int64_t first = std::exchange(row, next);
    std::optional<DenseRow> own = dense_row(*rows.array, next);
    row = first;
    if (!own) continue;
    if (alike && own->shape == alike->shape &&
        own->items.start == alike->items.start + alike->items.length) {
      alike->items.length += own->items.length;
      continue;
    }
    flush();
    alike = std::move(own);
    row = next;
  }
  flush();
  return total;
}

ChannelMoments ArraySummarizer::summarize(const arrow::ArrayData& paths, int64_t row) {
  constexpr int64_t kCellsAtOnce = 256;
  const ArrayBox whole = ArrayBox::whole(array_in(paths, row, column_));
  const Array& array = whole.array;
  const Shape& shape = array.shape();
  const Dtype dtype = native_dtype(whole.dtype());
  require_real(column_, dtype);
  if (auto warning = scaling_.add(column_, array)) warnings_.add(std::move(*warning));
  const int place = axis_ ? find_axis({column_, shape, array.dims()}, *axis_) : -1;
  ChannelMoments total = ChannelMoments::empty_for(shape, place);
  const Shape cell = scan_cell(array.store());
  const int64_t cells = volume(grid_of(shape, cell));
  for (int64_t first = 0; first < cells; first += kCellsAtOnce) {
    std::vector<std::pair<Box, ChannelMoments>> parts(std::min(kCellsAtOnce, cells - first));
    parallel_for(parts.size(), 0, [&](size_t i) {
      const Box box = cell_at(first + static_cast<int64_t>(i), shape, cell);
      const BufferPtr items = allocate<char>(volume(box.shape, dtype.bytes));
      whole.read(box, items->mutable_span_as<char>(), 1);
      parts[i] = {box, ChannelMoments::of(dtype, std::string_view(*items), box.shape, place)};
    });
    for (const auto& [box, part] : parts) {
      for (int64_t channel = place < 0 ? 0 : box.start[place]; const Moments& own : part.channels)
        total.channels[channel++].add(own);
    }
  }
  for (const double mark : missing_marks(array)) {
    // The mark may be a double, and the values floats.
    const auto is_mark = [&](double value) {
      return static_cast<float>(value) == static_cast<float>(mark);
    };
    const auto has_mark = [&](const Moments& own) {
      return is_mark(own.minimum) || is_mark(own.maximum);
    };
    if (std::ranges::none_of(total.channels, has_mark)) continue;
    warnings_.add(fmt::format(
        "'{}' marks missing values with {}, which these statistics count as a number. Pack it with "
        "--decode, which makes them NaN.",
        printable(column_), mark));
  }
  return total;
}

void ArraySummarizer::add_warnings(Summary& total) const { total.warnings = warnings_.messages(); }

}  // namespace shardsmith
