#include "array/selection.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/fail.h"

namespace shardsmith {
namespace {

int64_t index_in(int64_t index, size_t axis, int64_t size) {
  if (index < -size || index >= size) {
    fail<RangeError>("index {} is out of bounds for axis {} with size {}", index, axis, size);
  }
  return index < 0 ? index + size : index;
}

template <typename Kind>
size_t count_of(const Key& key) {
  return std::ranges::count_if(
      key, [](const Index& index) { return std::holds_alternative<Kind>(index); });
}

// Calls visit(index, axis) for each part of the key, with whole slices for the axes that it leaves
// out. An ellipsis is passed on too, since it parts its neighbours even where it stands for
// nothing.
template <typename Visit>
void for_each_index(const Key& key, size_t rank, Visit visit) {
  const size_t named = key.size() - count_of<NewAxis>(key) - count_of<Ellipsis>(key);
  if (count_of<Ellipsis>(key) > 1) throw RangeError("a key can have only one ellipsis");
  if (count_of<IndexArray>(key) > 1) throw RangeError("a key can have only one index array");
  if (named > rank) fail<RangeError>("the array has {} axes, but {} were indexed", rank, named);
  size_t axis = 0;
  for (const Index& index : key) {
    visit(index, axis);
    if (std::holds_alternative<Ellipsis>(index)) {
      for (size_t i = named; i < rank; ++i) visit(Slice(), axis++);
    } else if (!std::holds_alternative<NewAxis>(index)) {
      ++axis;
    }
  }
  while (axis < rank) visit(Slice(), axis++);
}

// Beside an index array, NumPy takes integers as such arrays too. If they all stand together, the
// array's axes take their place in the result, and otherwise they go first.
bool picks_go_first(const Key& key) {
  const auto is_pick = [](const Index& index) {
    return std::holds_alternative<int64_t>(index) || std::holds_alternative<IndexArray>(index);
  };
  const auto run_end = std::find_if_not(std::ranges::find_if(key, is_pick), key.end(), is_pick);
  return std::any_of(run_end, key.end(), is_pick);
}

Shape shape_of(const IndexArray& array, size_t axis, int64_t size) {
  if (array.mask_length.value_or(size) != size) {
    fail<RangeError>("a mask of {} does not match axis {} with size {}",
                     array.mask_length.value_or(0), axis, size);
  }
  Shape shape = array.shape.value_or(Shape{std::ssize(array.values)});
  if (volume(shape) != std::ssize(array.values))
    throw UsageError("an index array does not have its shape");
  return shape;
}

}  // namespace

SliceRange range_of(const Slice& slice, int64_t size) {
  if (slice.step == 0) throw UsageError("a slice's step cannot be zero");
  const bool forwards = slice.step > 0;
  const int64_t low = forwards ? 0 : -1;
  const auto bound = [&](std::optional<int64_t> given, int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, low, low + size) : otherwise;
  };
  const int64_t start = bound(slice.start, forwards ? 0 : size - 1);
  const int64_t stop = bound(slice.stop, forwards ? size : -1);
  const int64_t step = std::clamp(slice.step, -size - 1, size + 1);
  return {start, step,
          divide_up(std::max<int64_t>(forwards ? stop - start : start - stop, 0), std::abs(step))};
}

int64_t Selection::Axis::count_below(int64_t limit) const {
  const auto places = std::views::iota(int64_t{0}, count);
  return std::ranges::partition_point(places, [&](int64_t k) { return index(k) < limit; }) -
         places.begin();
}

void Selection::Axis::cut(const IndexSpan& whole, int64_t origin, int64_t extent,
                          std::vector<IndexSpan>& spans) const {
  spans.clear();
  const int64_t end = whole.first + whole.count;
  for (int64_t k = whole.first; k < end; k += spans.back().count) {
    const int64_t cell = (index(k) - origin) / extent;
    const int64_t limit = origin + ((cell + 1) * extent);
    int64_t within = picks.empty() ? std::min(divide_up(limit - index(k), step), end - k) : 1;
    while (k + within < end && index(k + within) < limit) ++within;
    spans.push_back({cell, k, within});
  }
}

Selection select(const Key& key, const Shape& shape, int64_t item_bytes) {
  Selection selection{std::vector<Selection::Axis>(shape.size())};
  // The result's extents, each with the axis that it comes from. An index array gives just one.
  std::vector<std::pair<int64_t, Selection::Axis*>> extents;
  for_each_index(key, shape.size(), [&](const Index& index, size_t axis) {
    if (std::holds_alternative<NewAxis>(index)) selection.shape.push_back(1);
    if (const auto* const number = std::get_if<int64_t>(&index)) {
      selection.axes[axis] = {index_in(*number, axis, shape[axis]), 1, 1};
    } else if (const auto* const slice = std::get_if<Slice>(&index)) {
      const auto [start, step, count] = range_of(*slice, shape[axis]);
      selection.axes[axis] = {start, step, count};
      selection.shape.push_back(count);
      extents.emplace_back(count, &selection.axes[axis]);
    } else if (const auto* const array = std::get_if<IndexArray>(&index)) {
      Selection::Axis& picked = selection.axes[axis];
      for (const int64_t value : array->values) {
        picked.picks.push_back({index_in(value, axis, shape[axis]), picked.count++});
      }
      const Shape own = shape_of(*array, axis, shape[axis]);
      const bool first = picks_go_first(key);
      selection.shape.insert(first ? selection.shape.begin() : selection.shape.end(), own.begin(),
                             own.end());
      extents.emplace(first ? extents.begin() : extents.end(), picked.count, &picked);
    }
  });
  if (selection.shape.size() > kMostAxes) {
    fail<RangeError>("the key gives more than {} axes", kMostAxes);
  }
  selection.bytes = volume(selection.shape, item_bytes);
  int64_t stride = item_bytes;
  for (auto extent = extents.rbegin(); extent != extents.rend(); stride *= extent++->first) {
    Selection::Axis& axis = *extent->second;
    axis.stride = stride;
    for (Selection::Pick& pick : axis.picks) pick.to *= stride;
    std::ranges::sort(axis.picks, {}, &Selection::Pick::index);
    if (axis.step > 0) continue;
    selection.offset += (axis.count - 1) * stride;
    axis = {axis.index(axis.count - 1), -axis.step, axis.count, -stride};
  }
  return selection;
}

Selection clipped(Selection selection, const Shape& extents) {
  for (size_t i = 0; i < extents.size() && selection.bytes > 0; ++i) {
    Selection::Axis& axis = selection.axes[i];
    const int64_t count = axis.count_below(extents[i]);
    selection.bytes = selection.bytes / axis.count * count;
    axis.count = count;
    if (!axis.picks.empty()) axis.picks.resize(count);
  }
  return selection;
}

Key box_key(const Shape& start, const Shape& extents) {
  Key key(start.size());
  for (size_t axis = 0; axis < key.size(); ++axis)
    key[axis] = Slice{start[axis], start[axis] + extents[axis]};
  return key;
}

void for_each_part(const Key& key, const Shape& shape, int64_t item_bytes, int64_t bytes,
                   const std::function<void(const Key&)>& visit) {
  const int64_t total = select(key, shape, item_bytes).bytes;
  if (total <= std::max(bytes, item_bytes) || count_of<IndexArray>(key) > 0) return visit(key);
  // The first slice of more than one item is halved.
  std::array<Key, 2> halves;
  bool halved = false;
  for_each_index(key, shape.size(), [&](const Index& index, size_t axis) {
    if (std::holds_alternative<Ellipsis>(index)) return;
    for (Key& half : halves) half.push_back(index);
    const auto* const slice = std::get_if<Slice>(&index);
    if (slice == nullptr || halved) return;
    const auto [start, step, count] = range_of(*slice, shape[axis]);
    halved = count > 1;
    if (!halved) return;
    const int64_t middle = start + (count / 2 * step);
    halves[0].back() = Slice{start, middle, step};
    halves[1].back() = Slice{middle, slice->stop, step};
  });
  for (const Key& half : halves) for_each_part(half, shape, item_bytes, bytes, visit);
}

}  // namespace shardsmith
