// The views that choose and order one dataset's rows.

#include <arrow/array.h>
#include <arrow/table.h>

#include <algorithm>

#include "array/selection.h"
#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/permutation.h"
#include "dataset/views/keys.h"
#include "dataset/views/views.h"

namespace shardsmith {

void scan_rows(const Dataset& rows, const std::function<void(int64_t, const BatchPtr&)>& visit) {
  const auto batches = rows.batches();
  int64_t first = 0;
  while (const BatchPtr batch = unwrap(batches->Next())) {
    heartbeat();
    visit(std::exchange(first, first + batch->num_rows()), batch);
  }
}

Dataset Dataset::select(std::vector<int64_t> rows) const {
  for (int64_t& row : rows) row = checked_row(row);
  const auto kept = std::make_shared<const std::vector<int64_t>>(std::move(rows));
  return Dataset(
      listed_store(store(), std::ssize(*kept), [kept](int64_t i) { return (*kept)[i]; }));
}

Dataset Dataset::select(const Slice& rows) const {
  const SliceRange range = range_of(rows, size());
  return Dataset(mapped_store(
      store(), range.count, [range](int64_t i) { return range.start + (i * range.step); },
      [range] { return fmt::format("slice {} {} {}", range.start, range.step, range.count); }));
}

Dataset Dataset::shuffle(uint64_t seed) const {
  return Dataset(mapped_store(store(), size(), Permutation(size(), seed),
                              [seed] { return fmt::format("shuffle {}", seed); }));
}

Dataset Dataset::filter(const std::vector<std::string>& columns, const RowTest& test) const {
  RowSet kept;
  scan_rows(select_columns(columns), [&](int64_t first, const BatchPtr& batch) {
    const std::shared_ptr<arrow::Array> answers = test(batch);
    if (answers->type_id() != arrow::Type::BOOL || answers->length() != batch->num_rows()) {
      fail<UsageError>("a filter must give true or false for each row, not {}",
                       answers->type()->ToString());
    }
    const auto& keeps = static_cast<const arrow::BooleanArray&>(*answers);
    for (int64_t row = 0; row < keeps.length(); ++row) {
      if (keeps.IsValid(row) && keeps.Value(row)) kept.add(first + row);
    }
  });
  return Dataset(subset_store(store(), std::move(kept)));
}

Dataset Dataset::unique(const std::vector<std::string>& columns) const {
  std::vector<bool> is_repeat(size());
  {
    const std::vector<KeyedRow> keys = sorted_keys(select_columns(columns));
    for (size_t i = 1; i < keys.size(); ++i)
      is_repeat[keys[i].row] = keys[i].key == keys[i - 1].key;
  }
  RowSet kept;
  for (int64_t row = 0; row < size(); ++row) {
    if (!is_repeat[row]) kept.add(row);
  }
  return Dataset(subset_store(store(), std::move(kept)));
}

}  // namespace shardsmith
