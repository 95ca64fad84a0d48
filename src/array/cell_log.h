#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "array/gather.h"
#include "io/spill_file.h"

namespace shardsmith {

/// What has been assigned to one cell of an array, in order. The newest pieces are in memory, and
/// the others in a file that all cells share. Only its const methods are thread-safe.
class CellLog {
 public:
  /// What all cells of an array have in common.
  struct Home {
    Home(int64_t item, int64_t cell, const std::string& output)
        : item_bytes(item), cell_bytes(cell), file(output) {}

    int64_t item_bytes;
    int64_t cell_bytes;
    io::SpillFile file;
  };

  /// Copies values that are to go `offset` bytes into the cell. The loops count bytes, and one that
  /// does not move in the source repeats a value, which is kept only once.
  void add(const Home& home, const char* values, std::span<const Loop> loops, int64_t offset);

  /// Moves the pieces that are in memory to the file.
  void spill(Home& home);
  /// Forgets every piece.
  void clear(const Home& home);
  /// Fills a cell with zeros, and then with each piece.
  void replay(const Home& home, char* cell) const;

  /// Of all pieces, before compression.
  int64_t bytes() const { return spilled_bytes_ + std::ssize(recent_); }
  int64_t recent_bytes() const { return std::ssize(recent_); }

 private:
  std::string recent_;
  /// The newest segment in the file, or an empty range.
  io::ByteRange newest_{};
  int64_t spilled_bytes_ = 0;
};

}  // namespace shardsmith
