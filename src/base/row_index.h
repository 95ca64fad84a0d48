#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace shardsmith {

struct RowRange {
  int64_t begin;
  int64_t end;
};

/// Finds which of many consecutive parts (shards, batches, pages) holds a row. It takes 12 bytes a
/// part, and about two cache misses a row, which overlap within a batch of rows.
class RowIndex {
 public:
  /// `starts` has each part's first row, from 0, and lastly the number of rows. Parts may be empty.
  explicit RowIndex(std::vector<int64_t> starts = {0});

  size_t parts() const { return starts_.size() - 1; }
  int64_t rows() const { return starts_.back(); }
  int64_t start(size_t part) const { return starts_[part]; }
  const std::vector<int64_t>& starts() const { return starts_; }

  /// The row must exist.
  size_t find(int64_t row) const;

  /// Rows of one part, counted from its first.
  struct Piece {
    size_t part;
    int64_t start;
    int64_t length;
  };

  /// Cuts ranges where parts end, keeping their order.
  std::vector<Piece> split(std::span<const RowRange> ranges) const;

 private:
  std::vector<int64_t> starts_;
  /// The part of every (1 << shift_)th row. A search looks only between two neighbours.
  std::vector<uint32_t> guide_;
  int shift_ = 0;
};

}  // namespace shardsmith
