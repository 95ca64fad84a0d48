#pragma once

// A pooled shuffle moves units: items that are decoded from the same pages. The order for a seed
// follows from how they are cut, so that may never change.

#include <cstdint>
#include <functional>
#include <vector>

#include "base/row_index.h"
#include "dataset/views/mixture.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// Every item is in one unit, and no unit is empty.
struct Units {
  /// Counts the items, unit by unit.
  RowIndex index = RowIndex();
  /// About each unit's size once decoded.
  std::vector<int64_t> bytes;
  /// A unit's items. If it is unset, they are those that `index` gives.
  std::function<std::vector<int64_t>(size_t)> listed;
  /// Whether the items of a unit may lie in any pages after all.
  bool are_scattered = false;

  std::vector<int64_t> items_of(size_t unit) const;
  /// That of the unit of an average item.
  int64_t usual_bytes() const;
};

/// About the size of a unit, for a pool over this much data.
int64_t unit_bytes(int64_t pool_bytes, int64_t all_bytes);

/// Runs of items of about this size.
Units even_units(int64_t items, int64_t item_bytes, int64_t bytes);

/// Row groups, or parts of large ones. Throws UsageError if a view scatters more than 2^28 rows.
Units row_units(const Dataset& rows, int64_t pool_bytes);

/// Each source's units, once for each pass over it. Throws UsageError for more than 2^26 units.
Units mixed_units(const MixPlan& plan, std::vector<Units> sources);

/// By the footers for a few rows.
struct PageCost {
  int64_t page_bytes = 0;
  int64_t item_bytes = 0;
};
PageCost page_cost(const Dataset& rows);

/// About the size of a decoded row, by a few thousand at most.
int64_t sampled_row_bytes(const Dataset& rows);

}  // namespace shardsmith
