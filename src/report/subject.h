#pragma once

#include <optional>
#include <string>
#include <vector>

#include "columns/batch.h"
#include "report/html.h"
#include "shardsmith/dataset.h"
#include "shardsmith/inspect.h"

namespace shardsmith::report {

/// The dataset that a page is about: all of its splits as one, and samples of their rows.
class Subject {
 public:
  explicit Subject(const std::string& path);

  const DatasetInfo& info() const { return info_; }
  const Dataset& rows() const { return rows_; }
  const std::vector<double>& shard_bytes() const { return shard_bytes_; }

  /// The first of these that it has, as it spells the name, if its type passes the test.
  std::optional<std::string> find(std::initializer_list<std::string_view> names,
                                  bool (*accepts)(const arrow::DataType&)) const;

  /// `count` rows, or all, in runs of `run` that are spread evenly. They are the same each time.
  std::vector<int64_t> spread_rows(int64_t count, int64_t run = 1) const;
  /// Enough rows for statistics, of columns that are small.
  BatchPtr survey(const std::vector<std::string>& columns) const;
  BatchPtr take(std::span<const int64_t> rows, const std::vector<std::string>& columns) const;

  /// Such as "all 12 rows", or "a sample of 5,000 of the 2,000,000 rows".
  std::string extent_of(int64_t count) const;
  /// Such as "train 7".
  std::string place_of(int64_t row) const;

 private:
  Dataset open_splits(const std::string& path);

  DatasetInfo info_;
  std::vector<double> shard_bytes_;
  Dataset rows_;
};

bool holds_text(const arrow::DataType& type);
bool holds_integers(const arrow::DataType& type);
/// A string as it is, and anything else as `show` prints it.
std::string text_at(const arrow::ArrayData& column, int64_t row);
/// NaN for a null.
std::vector<double> integers_of(const arrow::ArrayData& column);

}  // namespace shardsmith::report
