#include "shardsmith/edit.h"

#include <arrow/api.h>
#include <gtest/gtest.h>

#include <numeric>

#include "base/arrow_status.h"
#include "shardsmith/pack.h"
#include "support.h"

namespace shardsmith {
namespace {

using Values = std::vector<int64_t>;

std::shared_ptr<arrow::Table> table_of_values(const std::string& name, const Values& values) {
  arrow::Int64Builder column;
  EXPECT_TRUE(column.AppendValues(values).ok());
  return arrow::Table::Make(arrow::schema({arrow::field(name, arrow::int64())}),
                            {unwrap(column.Finish())});
}

Values values_in(const arrow::Table& table, int column = 0) {
  Values values;
  for (const auto& chunk : table.column(column)->chunks()) {
    const int64_t* const first = chunk->data()->GetValues<int64_t>(1);
    values.insert(values.end(), first, first + chunk->length());
  }
  return values;
}

std::shared_ptr<arrow::Table> negated(const std::shared_ptr<arrow::Table>& rows) {
  Values values = values_in(*rows);
  for (int64_t& value : values) value = -value;
  return table_of_values("minus", values);
}

TEST(Edits, RunOnManyThreadsAndLeaveEarlierRevisionsAsTheyWere) {
  const ScratchFolder scratch;
  const std::string path = scratch.path("out");
  Values all(40);
  std::iota(all.begin(), all.end(), 0);
  pack_table({table_of_values("n", all)}, path, {.shard_rows = 4});
  const auto column = [&](int number, std::optional<int64_t> revision = {}) {
    const Dataset rows = open(path, {.revision = revision});
    return values_in(*rows.slice(0, rows.size()), number);
  };

  ComputeOptions options;
  options.threads = 4;
  EXPECT_EQ(add_columns(path, negated, options).affected, 40);
  const Values gone(all.begin() + 1, all.end() - 2);
  EXPECT_EQ(delete_rows(path, from_arrow(table_of_values("n", gone)), options).rows, 3);
  EXPECT_EQ(column(1), (Values{0, -38, -39}));
  EXPECT_EQ(compact(path, options).files, 1);
  EXPECT_EQ(column(1), (Values{0, -38, -39}));
  EXPECT_EQ(column(0, 2), all);
  restore(path, 1);
  EXPECT_GT(vacuum(path).freed, 0);
  EXPECT_EQ(history(path).size(), 1);
  EXPECT_EQ(column(0), all);
}

TEST(Views, ComputeSortAndShard) {
  const Dataset rows = from_arrow(table_of_values("n", {3, 1, 4, 2}));
  const Dataset view = rows.map(negated, {"n"}).sort({{"minus"}}).remove_columns({"n"}).shard(2, 0);
  EXPECT_EQ(values_in(*view.slice(0, 2)), (Values{-4, -3}));
}

}  // namespace
}  // namespace shardsmith
