#include "array/pieces.h"

#include <algorithm>
#include <ranges>

namespace shardsmith {
namespace {

// For each chunk that an axis touches, the first of its indices there, and then their count.
Shape chunk_starts(const Selection::Axis& axis, int64_t extent) {
  Shape starts = {0};
  while (starts.back() < axis.count) {
    const int64_t chunk = axis.index(starts.back()) / extent;
    const auto rest = std::views::iota(starts.back(), axis.count);
    const auto is_within = [&](int64_t k) { return axis.index(k) / extent == chunk; };
    starts.push_back(starts.back() +
                     (std::ranges::partition_point(rest, is_within) - rest.begin()));
  }
  return starts;
}

void add_axis(Selection& piece, const Selection::Axis& axis, int64_t first, int64_t end) {
  piece.axes.push_back({axis.index(first), axis.step, end - first, axis.stride});
  piece.bytes = piece.bytes / axis.count * (end - first);
  if (axis.picks.empty()) {
    piece.offset += axis.to(first);
  } else {
    piece.axes.back().picks.assign(axis.picks.begin() + first, axis.picks.begin() + end);
  }
}

}  // namespace

void for_each_piece(const Selection& selection, const Shape& chunks, int64_t most_chunks,
                    const PieceVisit& visit) {
  const size_t rank = chunks.size();
  std::vector<Shape> starts(rank);
  Shape touched(rank);
  Shape box(rank);
  for (size_t i = rank; i-- > 0;) {
    starts[i] = chunk_starts(selection.axes[i], chunks[i]);
    touched[i] = std::ssize(starts[i]) - 1;
    box[i] = std::clamp<int64_t>(most_chunks, 1, touched[i]);
    most_chunks /= box[i];
  }
  const Shape boxes = grid_of(touched, box);
  Shape at(rank);
  do {
    Selection piece{.offset = selection.offset, .bytes = selection.bytes};
    Shape counts(rank);
    for (size_t i = 0; i < rank; ++i) {
      const int64_t first = at[i] * box[i];
      counts[i] = std::min(box[i], touched[i] - first);
      add_axis(piece, selection.axes[i], starts[i][first], starts[i][first + counts[i]]);
    }
    std::vector<Shape> positions;
    Shape within(rank);
    do {
      Shape& position = positions.emplace_back(rank);
      for (size_t i = 0; i < rank; ++i)
        position[i] = selection.axes[i].index(starts[i][(at[i] * box[i]) + within[i]]) / chunks[i];
    } while (next_position(within, counts));
    visit(piece, positions);
  } while (next_position(at, boxes));
}

}  // namespace shardsmith
