#pragma once

// For chunks that must be fetched: a selection is read in pieces, and each piece's chunks are asked
// for together, so that neighbours share a request and memory stays bounded.

#include <functional>
#include <vector>

#include "array/selection.h"

namespace shardsmith {

/// `positions` are those of the chunks that the piece touches, in C order.
using PieceVisit = std::function<void(const Selection& piece, const std::vector<Shape>& positions)>;

/// Cuts a selection that is not empty between chunks, into pieces that touch at most so many. Each
/// item keeps its place in the result.
void for_each_piece(const Selection& selection, const Shape& chunks, int64_t most_chunks,
                    const PieceVisit& visit);

}  // namespace shardsmith
