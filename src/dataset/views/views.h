// Stores that show other stores' rows.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "dataset/row_store.h"
#include "dataset/views/row_set.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

StorePtr projected_store(StoreColumns source);
/// The same where the schema has other names.
StorePtr renamed_store(StoreColumns source);
std::string projected_fingerprint(const std::string& of_store, std::span<const int> columns);

/// Row i is the source's `row_of(i)`. `name` gives a text that tells this map from any other.
StorePtr mapped_store(StorePtr source, int64_t size, std::function<int64_t(int64_t)> row_of,
                      std::function<std::string()> name);
StorePtr subset_store(StorePtr source, RowSet rows);

/// The right's row for each of the left's, or -1. All their columns are the key. Throws UsageError
/// for keys that are nested or could never be equal, and DataError as the options say.
std::vector<int64_t> find_partners(const Dataset& left, const Dataset& right,
                                   const JoinOptions& options);

/// Throws UsageError if the function gives columns of another length than `rows`.
std::shared_ptr<arrow::Table> call_on_rows(const BatchFunction& function,
                                           const std::shared_ptr<arrow::Table>& rows);

/// The type in which a column's values are compared. Throws UsageError for a nested one.
TypePtr key_type(const arrow::Field& field);

/// The dataset whose batches() these are, unless some have been read.
std::optional<Dataset> unread_rows(const arrow::RecordBatchReader& batches);

/// Makes a view again from the steps that python/shardsmith/_view_steps.py has written down.
Dataset view_of_steps(std::string_view steps);

inline void append_row(std::vector<RowRange>& ranges, int64_t row) {
  if (!ranges.empty() && ranges.back().end == row) {
    ++ranges.back().end;
  } else {
    ranges.push_back({row, row + 1});
  }
}

/// Gives all rows in order, in batches of bounded size, each with its first row's number.
void scan_rows(const Dataset& rows, const std::function<void(int64_t, const BatchPtr&)>& visit);

}  // namespace shardsmith
