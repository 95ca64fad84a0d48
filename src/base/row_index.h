#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/pages.h"

namespace shardsmith {

struct RowRange {
  int64_t begin;
  int64_t end;
};

/// Finds which of many consecutive parts (shards, batches, pages) holds a row. It takes 16 to 24
/// bytes a part, and one cache miss a row, which overlap within a batch of rows.
class RowIndex {
 public:
  /// `starts` has each part's first row, from 0, and lastly the number of rows. Parts may be empty.
  explicit RowIndex(std::vector<int64_t> starts = {0});

  size_t parts() const { return starts_.size() - 1; }
  int64_t rows() const { return starts_.back(); }
  int64_t start(size_t part) const { return starts_[part]; }
  const std::vector<int64_t>& starts() const { return starts_; }

  /// The row must exist.
  size_t find(int64_t row) const { return piece_at(row).part; }

  /// Rows of one part, counted from its first.
  struct Piece {
    size_t part;
    int64_t start;
    int64_t length;
  };

  /// Cuts ranges where parts end, keeping their order.
  std::vector<Piece> split(std::span<const RowRange> ranges) const;

 private:
  /// One cache line about a stretch of 1 << shift_ rows, in which four to eight parts start.
  struct alignas(64) Stretch {
    /// The parts that hold its first row and its last, and where the first of them starts.
    uint32_t first_part;
    uint32_t last_part;
    int64_t first_start;
    /// Where the next parts start, counted from its first row. Unused places hold INT32_MAX.
    std::array<int32_t, 12> later_starts;
  };

  /// Of that one row.
  Piece piece_at(int64_t row) const;

  std::vector<int64_t> starts_;
  std::vector<Stretch, PageAllocator<Stretch>> stretches_;
  int shift_ = 0;
};

}  // namespace shardsmith
