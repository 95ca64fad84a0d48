#pragma once

// The moments of some rows of each kind of column. A row that lacks the axis is summed up whole.

#include "array/scaling.h"
#include "columns/cells.h"
#include "dataset/arrays/axes.h"
#include "dataset/arrays/channels.h"
#include "shardsmith/sample.h"

namespace shardsmith {

struct Summary {
  std::string name;
  ChannelMoments moments;
  std::vector<std::string> warnings;
};

/// Throws DataError unless it is of real numbers.
void require_real(const std::string& name, const Dtype& dtype);

/// For numbers, and lists and tensors of them. `row` is left at one that fails.
ChannelMoments summarize_column(const arrow::Field& field, const Run& rows,
                                const std::optional<AxisName>& axis, int64_t& row);

/// Over all steps and zones. Unset `fields` are the coordinates and solutions.
std::vector<Summary> summarize_fields(const SampleReader& reader, const arrow::ArrayData& samples,
                                      int64_t row,
                                      const std::optional<std::vector<std::string>>& fields,
                                      const std::optional<AxisName>& axis);

/// For a column of packed arrays. Thread-safe.
class ArraySummarizer {
 public:
  ArraySummarizer(std::string column, std::optional<AxisName> axis)
      : column_(std::move(column)), axis_(std::move(axis)) {}

  ChannelMoments summarize(const arrow::ArrayData& paths, int64_t row);
  /// Of scales that differ, and of marks of missing values that were counted.
  void add_warnings(Summary& total) const;

 private:
  std::string column_;
  std::optional<AxisName> axis_;
  ScalingCheck scaling_;
  Warnings warnings_;
};

}  // namespace shardsmith
