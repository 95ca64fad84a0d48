#include "shardsmith/loader.h"

#include <arrow/table.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "tables.h"

namespace shardsmith {
namespace {

Dataset counting_rows(int64_t count) {
  return from_arrow(table_of_numbers("n", numbers_below(count)));
}

std::vector<int64_t> drain_stream(BatchStream stream) {
  std::vector<int64_t> rows;
  while (const std::optional<Batch> batch = stream.next()) {
    const Numbers more = values_in(*batch->table);
    rows.insert(rows.end(), more.begin(), more.end());
  }
  return rows;
}

TEST(Loader, RanksOnTheirOwnThreadsShareAViewAndGetEveryRowOnce) {
  const Dataset rows = counting_rows(1001);
  const Dataset view = mix({rows.shuffle(1), rows.select(Slice{0, 10})}).unique({"n"});
  std::vector<std::vector<int64_t>> shares(3);
  {
    std::vector<std::jthread> ranks;
    ranks.reserve(shares.size());
    for (int rank = 0; rank < 3; ++rank) {
      ranks.emplace_back([&, rank] {
        const Loader loader(view, {.batch_size = 7, .rank = rank, .world_size = 3, .threads = 4});
        loader.stream(0).next();  // It is dropped with batches on their way.
        shares[rank] = drain_stream(loader.stream(0));
      });
    }
  }
  std::vector<int64_t> all;
  for (const auto& share : shares) all.insert(all.end(), share.begin(), share.end());
  std::ranges::sort(all);
  EXPECT_EQ(all, drain_stream(Loader(rows, {.batch_size = 100, .shuffle = false}).stream(0)));
}

TEST(Loader, APoolsThreadsGiveTheBatchesThatAreMadeOneByOne) {
  const Dataset view = mix({counting_rows(3000), counting_rows(700)}, {.weights = {1, 1}});
  const Loader loader(view, {.batch_size = 16, .threads = 4, .pool_bytes = 4000});
  loader.stream(1).next();
  BatchStream stream = loader.stream(1, 5);
  for (int64_t step = 5; step < loader.steps(); ++step) {
    const Batch pooled = stream.next().value_or(Batch());
    const Batch alone = loader.batch(1, step);
    ASSERT_EQ(pooled.items, alone.items);
    ASSERT_TRUE(pooled.table->Equals(*alone.table));
  }
}

}  // namespace
}  // namespace shardsmith
