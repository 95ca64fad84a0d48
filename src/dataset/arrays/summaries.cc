#include "dataset/arrays/summaries.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "dataset/arrays/boxes.h"
#include "dataset/arrays/numbers.h"
#include "dataset/arrays/stored_values.h"
#include "dataset/arrays/tensor_columns.h"
#include "simulation/mesh/fields.h"
#include "simulation/sample_state.h"

namespace shardsmith {
namespace {

int place_of_channels(const NamedShape& array, const std::optional<AxisName>& axis) {
  return axis ? find_axis(array, *axis) : -1;
}

// Of any number of arrays of this shape, one after another.
ChannelMoments moments_in(const Dtype& dtype, std::string_view items, const Shape& shape,
                          int place) {
  ChannelMoments moments = ChannelMoments::empty_for(shape, place);
  moments.add(dtype, items, volume(std::span(shape).subspan(place + 1)));
  return moments;
}

void require_real(const std::string& name, const Dtype& dtype) {
  if (!is_real_number(dtype))
    fail<DataError>("its '{}' is of {}, and not of real numbers", printable(name),
                    printable(dtype.text()));
}

}  // namespace

ChannelMoments summarize_column(const arrow::Field& field, const Run& rows,
                                const std::optional<AxisName>& axis, int64_t& row) {
  ChannelMoments total;
  const auto add = [&](const Run& run, const Shape& shape, int place) {
    const Items items = items_of(run);
    total.add(moments_in(items.dtype, std::string_view(*items.bytes), shape, place));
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
    add(alike->items, alike->shape, place_of_channels({field.name(), alike->shape, dims}, axis));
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

std::vector<Summary> summarize_fields(const SampleReader& reader, const arrow::ArrayData& samples,
                                      int64_t row,
                                      const std::optional<std::vector<std::string>>& fields,
                                      const std::optional<AxisName>& axis) {
  const std::optional<Sample> sample = reader.read(*arrow::MakeArray(samples.Copy()), row);
  if (!sample) return {};
  std::vector<Summary> found;
  for (const std::string& field : fields ? *fields : usual_fields(*sample)) {
    std::map<const StoredNode*, int64_t> uses;
    for (size_t step = 0; step < sample->times().size(); ++step, heartbeat()) {
      for (const StoredNode* const node : field_nodes(*sample, field, step)) ++uses[node];
    }
    Summary summary{field};
    for (const auto& [used, times] : uses) {
      heartbeat();
      const StoredNode& node = *used;
      const Dtype dtype = parse_dtype(node.dtype);
      if (!fields && !is_real_number(dtype)) continue;
      require_real(field, dtype);
      // The values lie in Fortran order.
      const int place = place_of_channels({field, node.shape}, axis);
      const int rank = static_cast<int>(node.shape.size());
      const BufferPtr values = sample->state().bytes_of(node);
      ChannelMoments moments =
          moments_in(dtype, std::string_view(*values), {node.shape.rbegin(), node.shape.rend()},
                     place < 0 ? -1 : rank - 1 - place);
      if (place >= 0) moments.axis = place - rank;
      for (Moments& own : moments.channels) {
        own.count *= times;
        own.squares *= static_cast<double>(times);
      }
      summary.moments.add(moments);
    }
    if (!summary.moments.channels.empty()) found.push_back(std::move(summary));
  }
  return found;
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
      parts[i] = {box, moments_in(dtype, std::string_view(*items), box.shape, place)};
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
