#include "array/selection_parts.h"

#include <algorithm>

#include "array/store.h"

namespace shardsmith {

void add_axis_part(Selection& part, const Selection::Axis& axis, int64_t first, int64_t end) {
  part.axes.push_back({axis.index(first), axis.step, end - first, axis.stride});
  part.bytes = part.bytes / axis.count * (end - first);
  if (axis.picks.empty()) {
    part.offset += axis.to(first);
  } else {
    part.axes.back().picks.assign(axis.picks.begin() + first, axis.picks.begin() + end);
  }
}

Selection part_of(const Selection& whole, size_t axis, int64_t first, int64_t end) {
  Selection part{.offset = whole.offset, .bytes = whole.bytes};
  part.axes.reserve(whole.axes.size());
  for (size_t i = 0; i < whole.axes.size(); ++i) {
    if (i == axis) {
      add_axis_part(part, whole.axes[i], first, end);
    } else {
      part.axes.push_back(whole.axes[i]);
    }
  }
  return part;
}

Selection packed_together(Selection selection, int64_t item_bytes) {
  selection.offset = 0;
  selection.bytes = item_bytes;
  for (auto axis = selection.axes.rbegin(); axis != selection.axes.rend(); ++axis) {
    axis->stride = selection.bytes;
    for (int64_t k = 0; k < std::ssize(axis->picks); ++k) axis->picks[k].to = k * axis->stride;
    selection.bytes *= axis->count;
  }
  return selection;
}

bool lies_together(const Selection& selection, int64_t item_bytes) {
  int64_t stride = item_bytes;
  for (auto axis = selection.axes.rbegin(); axis != selection.axes.rend(); ++axis) {
    const int64_t checked = axis->picks.empty() ? std::min<int64_t>(axis->count, 2) : axis->count;
    for (int64_t k = 0; k < checked; ++k) {
      if (axis->to(k) != k * stride) return false;
    }
    stride *= axis->count;
  }
  return true;
}

void spread_out(const char* items, const Selection& selection, int64_t item_bytes, char* out,
                int threads) {
  Shape counts;
  for (const Selection::Axis& axis : selection.axes) counts.push_back(axis.count);
  Selection places = selection;
  for (Selection::Axis& axis : places.axes) {
    axis.start = 0;
    axis.step = 1;
    for (int64_t k = 0; k < std::ssize(axis.picks); ++k) axis.picks[k].index = k;
  }
  copy_selection({items, strides_of(counts, item_bytes)}, item_bytes, places, out, threads);
}

}  // namespace shardsmith
