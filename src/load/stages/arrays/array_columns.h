#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dataset/arrays/axes.h"
#include "dataset/arrays/boxes.h"
#include "load/stages/stage.h"

namespace shardsmith {

/// An array of a row, of which nothing need have been read.
struct RowArray {
  ArrayBox box;
  /// Equal for arrays that are known to be equal.
  std::optional<uint64_t> identity;
  /// Holds the values of one that was read whole.
  BufferPtr items;
};

/// A batch's windows, of which neighbours have been read as one.
struct SharedWindows {
  std::vector<std::optional<RowArray>> rows;
  std::vector<BufferPtr> copies;
};

/// A column of packed arrays or of windows. Thread-safe.
class ArrayColumn {
 public:
  ArrayColumn(const Dataset& dataset, int column);

  /// Those that the options crop or normalize.
  static std::vector<ArrayColumn> find(const Dataset& dataset, const LoaderOptions& options);

  const std::string& name() const { return field_->name(); }
  bool is_packed() const { return holds_arrays(*field_); }
  /// Whether it reaches the windows' arrays through the views, so that the feed need not read it.
  bool is_direct() const { return is_direct_; }

  /// `read` is the column as the feed gave it, or null if it is direct.
  RowArray at(const Draw& draw, const arrow::ChunkedArray* read, size_t i) const;
  /// Has no rows unless the column is direct.
  SharedWindows read_together(const Draw& draw) const;
  Dims dims_of(const RowArray& array) const { return is_packed() ? array.box.array.dims() : dims_; }

 private:
  RowArray in_memory(const arrow::ArrayData& column, int64_t row) const;

  StorePtr rows_;
  int column_;
  FieldPtr field_;
  Dims dims_;
  bool is_direct_;
};

/// The statistics that the options give for a column or a tensor, or null. A field of samples may
/// be named by more of its path than they are. The foreground's mask has none.
const ColumnStats* stats_for(const std::string& name, const LoaderOptions& options);

}  // namespace shardsmith
