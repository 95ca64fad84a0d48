#pragma once

// Reading an array a box at a time.

#include "array/store.h"
#include "base/thread_pool.h"
#include "columns/buffers.h"

namespace shardsmith {

struct Box {
  Shape start;
  Shape shape;
};

/// A box of an array, which stands for an array of its own.
struct ArrayBox {
  Array array;
  Box box;
  /// Whether the box's first axis, whose extent is one, is left out of its shape.
  bool drops_first = false;

  static ArrayBox whole(Array array);

  Shape shape() const { return {box.shape.begin() + int{drops_first}, box.shape.end()}; }
  const Dtype& dtype() const { return array.store().dtype; }
  /// Fills `out` with a part of it, in native_dtype().
  void read(const Box& part, std::span<char> out, int threads) const;
};

/// Reads boxes of one array that follow each other and overlap or adjoin as one box, so that a
/// chunk is decoded once for them all. They then refer to that copy, which the result holds.
std::vector<BufferPtr> share_reads(std::span<ArrayBox* const> boxes, int threads);

/// The box at a position, counted in C order, of the grid that cuts `shape` into cells.
Box cell_at(int64_t number, const Shape& shape, const Shape& cell);

/// A cell of a few megabytes that holds whole chunks, for reading all of an array.
Shape scan_cell(const ArrayStore& array);

/// For reading from an array in many places at once: more than `threads`, if it is remote.
Threads threads_for(const Array& array, int threads);

}  // namespace shardsmith
