#pragma once

// For stores that pass a selection on to other stores.

#include "array/selection.h"

namespace shardsmith {

/// The items of a selection that have the chosen indices from `first` up to `end` on one axis. Each
/// keeps its place in the result.
Selection part_of(const Selection& whole, size_t axis, int64_t first, int64_t end);

/// Builds such a part an axis at a time. It starts with the offset and the bytes of the whole.
void add_axis_part(Selection& part, const Selection::Axis& axis, int64_t first, int64_t end);

/// The same items, placed one after another in the order of the array's axes.
Selection packed_together(Selection selection, int64_t item_bytes);

/// Whether they have such places already, apart from the offset.
bool lies_together(const Selection& selection, int64_t item_bytes);

/// Copies items that were packed together to their places in the result.
void spread_out(const char* items, const Selection& selection, int64_t item_bytes, char* out,
                int threads);

}  // namespace shardsmith
