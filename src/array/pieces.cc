#include "array/pieces.h"

#include <algorithm>

#include "array/selection_parts.h"

namespace shardsmith {

void for_each_piece(const Selection& selection, const Shape& chunks, int64_t most_chunks,
                    const PieceVisit& visit) {
  const size_t rank = chunks.size();
  std::vector<std::vector<IndexSpan>> spans(rank);
  Shape touched(rank);
  Shape box(rank);
  for (size_t i = rank; i-- > 0;) {
    selection.axes[i].cut({0, 0, selection.axes[i].count}, 0, chunks[i], spans[i]);
    touched[i] = std::ssize(spans[i]);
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
      const IndexSpan& last = spans[i][first + counts[i] - 1];
      add_axis_part(piece, selection.axes[i], spans[i][first].first, last.first + last.count);
    }
    std::vector<Shape> positions;
    Shape within(rank);
    do {
      Shape& position = positions.emplace_back(rank);
      for (size_t i = 0; i < rank; ++i) position[i] = spans[i][(at[i] * box[i]) + within[i]].cell;
    } while (next_position(within, counts));
    visit(piece, positions);
  } while (next_position(at, boxes));
}

}  // namespace shardsmith
