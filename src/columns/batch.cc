#include "columns/batch.h"

#include <algorithm>

#include "base/text.h"
#include "columns/gather.h"

namespace shardsmith {

BatchPtr concatenate(const SchemaPtr& schema, std::span<const BatchSlice> slices) {
  int64_t rows = 0;
  for (const BatchSlice& slice : slices) rows += slice.length;
  std::vector<DataPtr> columns;
  for (int i = 0; i < schema->num_fields(); ++i) {
    std::vector<Run> runs;
    for (const auto& [batch, start, length] : slices) {
      append_run(runs, {batch->column_data()[i].get(), start, length});
    }
    columns.push_back(gather(schema->field(i)->type(), runs));
  }
  return arrow::RecordBatch::Make(schema, rows, std::move(columns));
}

BatchPtr take_rows(const arrow::RecordBatch& batch, std::span<const int64_t> rows) {
  std::vector<Run> runs;
  for (const int64_t row : rows) {
    if (!runs.empty() && runs.back().start + runs.back().length == row) {
      ++runs.back().length;
    } else {
      runs.push_back({nullptr, row, 1});
    }
  }
  std::vector<DataPtr> columns;
  for (const DataPtr& column : batch.column_data()) {
    for (Run& run : runs) run.array = column.get();
    columns.push_back(gather(column->type, runs));
  }
  return arrow::RecordBatch::Make(batch.schema(), std::ssize(rows), std::move(columns));
}

std::optional<size_t> find_name(const std::vector<std::string>& names, std::string_view name) {
  if (const auto exact = std::ranges::find(names, name); exact != names.end()) {
    return exact - names.begin();
  }
  const auto alike = [key = name_key(name)](const std::string& other) {
    return name_key(other) == key;
  };
  if (std::ranges::count_if(names, alike) != 1) return std::nullopt;
  return std::ranges::find_if(names, alike) - names.begin();
}

std::string kept_name(const std::string& name, const std::vector<std::string>& names,
                      const std::function<bool(std::string_view)>& is_added) {
  std::string kept = name;
  while (is_added(kept) || (kept != name && std::ranges::count(names, kept) > 0)) {
    kept.insert(0, "input_");
  }
  return kept;
}

}  // namespace shardsmith
