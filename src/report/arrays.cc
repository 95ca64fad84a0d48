#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include "base/heartbeat.h"
#include "base/shape.h"
#include "columns/cells.h"
#include "formats/numpy/item_text.h"
#include "report/plots.h"
#include "report/sections.h"
#include "simulation/tree_schema.h"

namespace shardsmith::report {
namespace {

// The plane through the middle that the given axes span. Of a long axis it takes the middle part,
// in steps, so that the work has a bound.
Html middle_of(const Array& array, const Dtype& dtype, size_t first_axis, size_t second_axis) {
  constexpr int64_t kLongestPart = 1536;
  constexpr int64_t kMostItems = 256;
  heartbeat();
  // One step for both axes keeps the proportions, unless it would leave little of one.
  int64_t longest = 1;
  for (size_t axis = 0; axis < array.shape().size(); ++axis) {
    if (axis == first_axis || axis == second_axis) longest = std::max(longest, array.shape()[axis]);
  }
  const int64_t shared_step = divide_up(std::min(longest, kLongestPart), kMostItems);
  Key key;
  std::vector<std::string> spelled;
  for (const int64_t size : array.shape()) {
    if (key.size() != first_axis && key.size() != second_axis) {
      key.emplace_back(size / 2);
      spelled.push_back(std::to_string(size / 2));
      continue;
    }
    const int64_t length = std::min(size, kLongestPart);
    const int64_t start = (size - length) / 2;
    const int64_t step = length > 64 ? shared_step : 1;
    key.emplace_back(Slice{start, start + length, step});
    spelled.push_back(length == size ? ":" : fmt::format("{}:{}", start, start + length));
    if (step > 1) spelled.back() += fmt::format(":{}", step);
  }
  const Shape shape = array.shape_of(key);
  std::vector<char> items(volume(shape, dtype.bytes));
  array.read(key, std::as_writable_bytes(std::span(items)));
  std::vector<double> values(volume(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = real_at(dtype, &items[i * dtype.bytes]);
  const Html caption = Html::of("<code>[{}]</code>{}", fmt::format("{}", fmt::join(spelled, ", ")),
                                dtype.kind == 'c' ? ", magnitude" : "");
  return shape.size() == 2 ? heat_map(caption, values, shape[1]) : line_plot(caption, values);
}

}  // namespace

Html planes_of(const Array& array) {
  const Dtype dtype = parse_dtype(array.dtype());
  const size_t axes = array.shape().size();
  Html result =
      note(fmt::format("Shape {}, {}", shape_text(array.shape()), dtype_name(array.dtype())));
  if (std::string_view("biufc").find(dtype.kind) == std::string_view::npos ||
      volume(array.shape()) == 0) {
    return result;
  }
  if (axes <= 2) return result += side_by_side(middle_of(array, dtype, 0, 1));
  Html figures;
  for (size_t axis = 0; axis < axes; ++axis) {
    figures += middle_of(array, dtype, (axis + 1) % axes, (axis + 2) % axes);
  }
  return result += side_by_side(figures);
}

Html arrays_section(const Subject& subject) {
  std::vector<std::string> columns;
  for (const FieldPtr& field : subject.rows().schema()->fields()) {
    if (holds_arrays(*field)) columns.push_back(field->name());
  }
  const int64_t count = std::ssize(columns);
  if (count == 0) return {};
  if (const auto id = subject.find({"id"}, holds_text)) columns.push_back(*id);
  const std::vector<int64_t> rows = subject.spread_rows(std::max<int64_t>(4 / count, 1));
  const BatchPtr paths = subject.take(rows, columns);
  Html contents = note("The middle planes of " + subject.extent_of(std::ssize(rows)) +
                       ", from dark for the least value to light for the greatest.");
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    const std::string id =
        std::ssize(columns) > count ? " · " + text_at(*paths->column_data().back(), row) : "";
    for (int64_t i = 0; i < count; ++i) {
      const arrow::ArrayData& column = *paths->column_data()[i];
      if (!is_valid(column, row)) continue;
      contents += Html::of("<h3>{}{} · {}</h3>{}", subject.place_of(rows[row]), id, columns[i],
                           planes_of(open_array(std::string(bytes_at(column, row)))));
    }
  }
  return section("Arrays", contents);
}

}  // namespace shardsmith::report
