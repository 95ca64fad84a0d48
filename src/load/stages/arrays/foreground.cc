#include "load/stages/arrays/foreground.h"

#include <algorithm>

#include "base/fail.h"
#include "base/permutation.h"
#include "formats/numpy/numbers.h"

namespace shardsmith {
namespace {

// The cells that hold any, and how many lie in each and those before it.
struct NonzeroCounts {
  std::vector<int32_t> cells;
  std::vector<int64_t> totals;
};

// About cubic, with sides that are powers of two or whole axes, so a larger holds whole smaller
// ones. It follows from the shape alone, so a pick does not depend on how the mask is stored.
Shape cubic_cell(const Shape& shape, int64_t items) {
  Shape cell(shape.size(), 1);
  items = std::min(items, volume(shape));
  for (size_t turn = 0; volume(cell) < items; ++turn) {
    const size_t axis = shape.size() - 1 - (turn % shape.size());
    cell[axis] = std::min(2 * cell[axis], shape[axis]);
  }
  return cell;
}

int64_t items_in_counted_cell(const Shape& shape) {
  constexpr int64_t kLeastItems = 1 << 14;
  constexpr int64_t kMostCells = 1 << 13;
  return std::max(kLeastItems, volume(shape) / kMostCells);
}

template <typename Number>
bool is_foreground(const char* items, int64_t i) {
  const auto value = item_at<Number>(items, i);
  if constexpr (std::is_floating_point_v<decltype(value)>) return value < 0 || value > 0;
  return value != 0;
}

BufferPtr read_mask(const ArrayBox& mask, const Box& box, int threads) {
  BufferPtr items = allocate<char>(volume(box.shape, mask.dtype().bytes));
  mask.read(box, items->mutable_span_as<char>(), threads);
  return items;
}

// The box starts where a cell does.
template <typename Number>
void count_in_box(const char* items, const Box& box, const Shape& cell, const Shape& strides,
                  std::vector<int64_t>& counts) {
  const size_t last = cell.size() - 1;
  const int64_t width = box.shape[last];
  Shape line(last);
  do {
    int64_t number = box.start[last] / cell[last];
    for (size_t k = 0; k < last; ++k) number += (box.start[k] + line[k]) / cell[k] * strides[k];
    for (int64_t at = 0; at < width; at += cell[last], ++number) {
      int64_t found = 0;
      const int64_t end = std::min(at + cell[last], width);
      for (int64_t i = at; i < end; ++i) found += int{is_foreground<Number>(items, i)};
      counts[number] += found;
    }
    items += width * sizeof(Number);
  } while (next_position(line, box.shape));
}

NonzeroCounts count_nonzero(const ArrayBox& mask, const Shape& cell, int threads) {
  const Shape shape = mask.shape();
  const Shape grid = grid_of(shape, cell);
  const Shape part = cubic_cell(shape, std::max(volume(cell), (16 << 20) / mask.dtype().bytes));
  std::vector<int64_t> counts(volume(grid));
  parallel_for(volume(grid_of(shape, part)), threads, [&](size_t number) {
    const Box box = cell_at(static_cast<int64_t>(number), shape, part);
    const BufferPtr items = read_mask(mask, box, threads);
    visit_number_type(mask.dtype(), [&]<typename Number>(Number) {
      count_in_box<Number>(items->data_as<char>(), box, cell, strides_of(grid), counts);
    });
  });
  NonzeroCounts found;
  for (int64_t total = 0, number = 0; number < std::ssize(counts); ++number) {
    if (counts[number] == 0) continue;
    found.cells.push_back(static_cast<int32_t>(number));
    found.totals.push_back(total += counts[number]);
  }
  return found;
}

}  // namespace

std::optional<Shape> Foreground::pick(const ArrayBox& mask, std::optional<uint64_t> identity,
                                      uint64_t seed, int threads) const {
  const Shape shape = mask.shape();
  if (!is_real_number(mask.dtype()))
    fail<UsageError>("the foreground's mask is of {}, and not of numbers", mask.dtype().text());
  if (shape.empty() || volume(shape) == 0) return std::nullopt;
  const Shape cell = cubic_cell(shape, items_in_counted_cell(shape));
  const auto key = static_cast<int64_t>(identity.value_or(0));
  auto counts = identity ? counts_.find<NonzeroCounts>(key) : nullptr;
  if (!counts) {
    counts = std::make_shared<const NonzeroCounts>(count_nonzero(mask, cell, threads));
    if (identity) counts_.put(key, counts, 16 * std::ssize(counts->cells));
  }
  if (counts->cells.empty()) return std::nullopt;
  int64_t wanted = pick_below(counts->totals.back(), seed);
  const size_t found = std::ranges::upper_bound(counts->totals, wanted) - counts->totals.begin();
  if (found > 0) wanted -= counts->totals[found - 1];
  const Box box = cell_at(counts->cells[found], shape, cell);
  const BufferPtr items = read_mask(mask, box, threads);
  const int64_t size = volume(box.shape);
  int64_t at = 0;
  visit_number_type(mask.dtype(), [&]<typename Number>(Number) {
    while (at < size && !(is_foreground<Number>(items->data_as<char>(), at) && wanted-- == 0)) ++at;
  });
  if (at == size) throw DataError("the foreground's mask has changed since it was first read");
  Shape position = position_of(at, box.shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) position[axis] += box.start[axis];
  return position;
}

}  // namespace shardsmith
