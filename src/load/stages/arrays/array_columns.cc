#include "load/stages/arrays/array_columns.h"

#include <arrow/array/array_base.h>
#include <arrow/chunked_array.h>

#include <algorithm>

#include "base/text.h"
#include "dataset/arrays/stored_values.h"
#include "dataset/arrays/tensor_columns.h"
#include "dataset/arrays/window_store.h"

namespace shardsmith {

ArrayColumn::ArrayColumn(const Dataset& dataset, int column)
    : rows_(item_rows(dataset).store()),
      column_(column),
      field_(dataset.schema()->field(column)),
      dims_(shardsmith::dims_of(*field_)),
      is_direct_(!is_packed() && rows_->size() > 0 && window_behind(*rows_, 0, column)) {}

std::vector<ArrayColumn> ArrayColumn::find(const Dataset& dataset, const LoaderOptions& options) {
  std::vector<ArrayColumn> columns;
  for (int i = 0; i < dataset.schema()->num_fields(); ++i) {
    const arrow::Field& field = *dataset.schema()->field(i);
    const bool is_wanted = !options.crop.empty() || stats_for(field.name(), options) != nullptr;
    if (is_wanted && (holds_arrays(field) || holds_windows(field)))
      columns.emplace_back(dataset, i);
  }
  return columns;
}

RowArray ArrayColumn::at(const Draw& draw, const arrow::ChunkedArray* read, size_t i) const {
  if (is_direct_) {
    const int64_t row = draw.items[i];
    if (std::optional<WindowPlace> window = window_behind(*rows_, row, column_))
      return {std::move(window->box), window->identity};
    const RowRange one{row, row + 1};
    return in_memory(*rows_->read({&one, 1}, {&column_, 1}, draw.context)[0][0], 0);
  }
  const DataPtr value = read->Slice(static_cast<int64_t>(i), 1)->chunk(0)->data();
  if (!is_packed()) return in_memory(*value, 0);
  return {ArrayBox::whole(array_in(*value, 0, name())), hash64(bytes_at(*value, 0))};
}

SharedWindows ArrayColumn::read_together(const Draw& draw) const {
  SharedWindows shared;
  if (!is_direct_) return shared;
  shared.rows.resize(draw.items.size());
  std::vector<ArrayBox*> boxes(draw.items.size());
  parallel_for(boxes.size(), {draw.context.threads, Threads::kWhenSlow}, [&](size_t i) {
    Draw{draw.feed, draw.items.subspan(i, 1)}.for_each_row(
        [&](size_t) { boxes[i] = &shared.rows[i].emplace(at(draw, nullptr, i)).box; });
  });
  shared.copies = share_reads(boxes, draw.context.threads);
  return shared;
}

RowArray ArrayColumn::in_memory(const arrow::ArrayData& column, int64_t row) const {
  const std::optional<DenseRow> dense = dense_row(column, row);
  if (!dense) fail<DataError>("its '{}' is null", printable(name()));
  Items items = items_of(dense->items);
  Array array = Array::from_memory(items.bytes->data(), {dense->shape, items.dtype.text()});
  return {ArrayBox::whole(std::move(array)), std::nullopt, std::move(items.bytes)};
}

const ColumnStats* stats_for(const std::string& name, const LoaderOptions& options) {
  if (options.foreground && options.foreground->first == name) return nullptr;
  const auto named = [&](std::string_view wanted) -> const ColumnStats* {
    const auto found = std::ranges::find(options.normalize, wanted, &Stats::value_type::first);
    return found == options.normalize.end() ? nullptr : &found->second;
  };
  const ColumnStats* const own = named(name);
  const bool is_field = std::ranges::count(options.fields, name) > 0;
  return own != nullptr || !is_field ? own : named(name.substr(name.rfind('/') + 1));
}

}  // namespace shardsmith
