#include "shardsmith/edit.h"

#include <gtest/gtest.h>

#include "shardsmith/pack.h"
#include "support.h"
#include "tables.h"

namespace shardsmith {
namespace {

std::shared_ptr<arrow::Table> negated(const std::shared_ptr<arrow::Table>& rows) {
  Numbers values = values_in(*rows);
  for (int64_t& value : values) value = -value;
  return table_of_numbers("minus", values);
}

TEST(Edits, RunOnManyThreadsAndLeaveEarlierRevisionsAsTheyWere) {
  const ScratchFolder scratch;
  const std::string path = scratch.path("out");
  const Numbers all = numbers_below(40);
  pack_table({table_of_numbers("n", all)}, path, {.shard_rows = 4});
  const auto column = [&](int number, std::optional<int64_t> revision = {}) {
    const Dataset rows = open(path, {.revision = revision});
    return values_in(*rows.slice(0, rows.size()), number);
  };

  ComputeOptions options;
  options.threads = 4;
  EXPECT_EQ(add_columns(path, negated, options).affected, 40);
  const Numbers gone(all.begin() + 1, all.end() - 2);
  EXPECT_EQ(delete_rows(path, from_arrow(table_of_numbers("n", gone)), options).rows, 3);
  EXPECT_EQ(column(1), (Numbers{0, -38, -39}));
  EXPECT_EQ(compact(path, options).files, 1);
  EXPECT_EQ(column(1), (Numbers{0, -38, -39}));
  EXPECT_EQ(column(0, 2), all);
  restore(path, 1);
  EXPECT_GT(vacuum(path).freed, 0);
  EXPECT_EQ(history(path).size(), 1);
  EXPECT_EQ(column(0), all);
}

TEST(Views, ComputeSortAndShard) {
  const Dataset rows = from_arrow(table_of_numbers("n", {3, 1, 4, 2}));
  const Dataset view = rows.map(negated, {"n"}).sort({{"minus"}}).remove_columns({"n"}).shard(2, 0);
  EXPECT_EQ(values_in(*view.slice(0, 2)), (Numbers{-4, -3}));
}

}  // namespace
}  // namespace shardsmith
