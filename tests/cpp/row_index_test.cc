#include "base/row_index.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace shardsmith {
namespace {

TEST(RowIndex, FindsWhatABinarySearchFinds) {
  std::mt19937_64 random(0);
  for (int round = 0; round < 2000; ++round) {
    const uint64_t longest = uint64_t{2} << (round % 54);
    std::vector<int64_t> starts = {0};
    for (uint64_t parts = 1 + (random() % 200); parts > 0; --parts) {
      const uint64_t limit = random() % 8 < round % 8U ? 3 : longest;
      starts.push_back(starts.back() + static_cast<int64_t>(random() % limit));
    }
    const RowIndex index(starts);
    std::vector<RowRange> rows;
    for (const int64_t start : starts) {
      for (const int64_t row : {start - 1, start, static_cast<int64_t>(random() % (start + 1))}) {
        if (row >= 0 && row < index.rows()) rows.push_back({row, row + 1});
      }
    }
    const std::vector<RowIndex::Piece> pieces = index.split(rows);
    ASSERT_EQ(pieces.size(), rows.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      const size_t part = std::ranges::upper_bound(starts, rows[i].begin) - starts.begin() - 1;
      ASSERT_EQ(index.find(rows[i].begin), part);
      ASSERT_EQ(pieces[i].part, part);
      ASSERT_EQ(pieces[i].start, rows[i].begin - starts[part]);
    }
  }
}

}  // namespace
}  // namespace shardsmith
