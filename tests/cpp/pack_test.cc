// Through the public API alone.

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/table.h>
#include <gtest/gtest.h>

#include <thread>

#include "shardsmith/shardsmith.h"
#include "support.h"

namespace shardsmith {
namespace {

std::string numbered_lines(int count) {
  std::string lines;
  for (int i = 0; i < count; ++i) {
    lines += "{\"id\": " + std::to_string(i) + (i == count - 1 ? ", \"late\": [1.5]}\n" : "}\n");
  }
  return lines;
}

int64_t id_in(const arrow::Table& table, int64_t row) {
  return static_cast<const arrow::Int64Array&>(*table.column(0)->chunk(0)).Value(row);
}

TEST(Pack, ImagesComeBackInAnyOrder) {
  const ScratchFolder folder;
  std::string list = "img_path,caption\ngone.gif,\n";
  for (int i = 0; i < 50; ++i) {
    list += folder.write(std::to_string(i), tiny_gif(std::to_string(i))) + ",\"a, b\"\n";
  }
  const PackSummary summary = pack_images({folder.write("list.csv", list)}, folder.path("out"),
                                          {.shard_rows = 8, .threads = 4});
  EXPECT_EQ(std::tuple(summary.rows, summary.rejected, summary.shards), std::tuple(50, 1, 7));
  EXPECT_TRUE(verify(folder.path("out")).ok());

  const std::vector<int64_t> rows = {49, 0, 7, 7, -2};
  const auto taken =
      open(folder.path("out"), {.columns = std::vector<std::string>{"image"}}).take(rows);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    EXPECT_EQ(static_cast<const arrow::BinaryArray&>(*taken->column(0)->chunk(0)).GetView(i),
              tiny_gif(std::to_string((rows[i] + 50) % 50)));
  }
}

TEST(Pack, TheImageColumnComesBeforeTheOthersAndClassesHaveNames) {
  const ScratchFolder folder;
  folder.write("a", tiny_gif("a"));
  folder.write("b", tiny_gif("b"));
  pack_images({folder.write("list.csv", "mask,photo,class\nb,a,dog\n,b,cat\n")}, folder.path("out"),
              {.image_column = "photo", .image_columns = {"mask"}, .labels = true});
  const Dataset dataset = open(folder.path("out"));
  EXPECT_EQ(dataset.shuffle().class_names(), (std::vector<std::string>{"cat", "dog"}));
  EXPECT_THROW(dataset.class_names("class"), UsageError);
  const auto rows = dataset.select_columns({"label", "image", "mask"}).slice(0, 2);
  EXPECT_EQ(id_in(*rows, 0), 1);
  EXPECT_EQ(static_cast<const arrow::BinaryArray&>(*rows->column(1)->chunk(0)).GetView(0),
            tiny_gif("a"));
  EXPECT_EQ(static_cast<const arrow::BinaryArray&>(*rows->column(2)->chunk(0)).GetView(0),
            tiny_gif("b"));
  EXPECT_TRUE(rows->column(2)->chunk(0)->IsNull(1));
}

TEST(Pack, ThreadsDoNotChangeTheBytes) {
  const ScratchFolder folder;
  const std::string input = folder.write("a.jsonl", numbered_lines(5000));
  const auto hash_with = [&](int threads) {
    const PackOptions options{
        .shard_rows = 300, .validation = 0.3, .threads = threads, .no_sync = true};
    return pack_table({input}, folder.path(std::to_string(threads)), options).dataset_hash;
  };
  EXPECT_EQ(hash_with(1), hash_with(8));
}

TEST(Pack, AnInterruptedPackResumes) {
  const ScratchFolder folder;
  pack_table({folder.write("a.jsonl", numbered_lines(1000))}, folder.path("source"));
  const auto table = open(folder.path("source")).slice(0, 1000);
  const auto batch = table->CombineChunksToBatch().ValueOrDie();
  const auto stopping_at = [&](int64_t stop) -> BatchProducer {
    return [&batch, stop, done = int64_t{0}](int64_t max_rows) mutable -> InputBatch {
      if (done == stop) throw Interrupted();
      if (done == batch->num_rows()) return {};
      return {batch->Slice(std::exchange(done, done + max_rows), max_rows)};
    };
  };
  const PackOptions options{.shard_rows = 50, .threads = 4};
  for (const int64_t stop : {0, 300, 900}) {
    EXPECT_THROW(pack_table({stopping_at(stop)}, folder.path("out"), options), Interrupted);
  }
  EXPECT_EQ(pack_table({stopping_at(-1)}, folder.path("out"), options).dataset_hash,
            pack_table({table}, folder.path("unbroken"), options).dataset_hash);
}

TEST(Pack, AFailureInAWorkerReachesTheCaller) {
  const ScratchFolder folder;
  const std::string input =
      folder.write("a.jsonl", numbered_lines(995) + "{\"id\": \"x\"}\n" + numbered_lines(1000));
  EXPECT_THROW(
      pack_table({input}, folder.path("out"), {.shard_rows = 10, .threads = 4, .no_sync = true}),
      DataError);
  EXPECT_THROW(open(folder.path("out")), NotFoundError);
}

TEST(Dataset, ManyThreadsReadAtOnceFromMoreShardsThanATakeHolds) {
  const ScratchFolder folder;
  std::string list = "id\n";
  for (int i = 0; i < 1100; ++i) list += std::to_string(i) + "\n";
  pack_table({folder.write("a.csv", list)}, folder.path("out"), {.shard_rows = 1, .no_sync = true});
  const Dataset dataset = open(folder.path("out"));
  const auto read = [&dataset] {
    const auto all = dataset.slice(0, 1100)->CombineChunks().ValueOrDie();
    for (int64_t row = 0; row < 1100; ++row) ASSERT_EQ(id_in(*all, row), row);
  };
  const std::jthread first(read);
  const std::jthread second(read);
  EXPECT_THROW(dataset.slice(0, 1101), RangeError);
}

TEST(Dataset, ManyThreadsDecodeParquetAtOnce) {
  const ScratchFolder folder;
  std::string list = "id,text\n";
  for (int i = 0; i < 20'000; ++i) {
    list += std::to_string(i) + "," + std::string(100, 'x') + std::to_string(i) + "\n";
  }
  pack_table({folder.write("a.csv", list)}, folder.path("out"),
             {.format = "parquet", .no_sync = true});
  const Dataset dataset = open(folder.path("out"));
  const auto read = [&dataset](int seed) {
    std::mt19937 random(seed);
    std::vector<int64_t> rows(500);
    for (int64_t& row : rows) row = static_cast<int64_t>(random() % 20'000);
    const auto taken = dataset.take(rows);
    for (int64_t i = 0; i < std::ssize(rows); ++i) ASSERT_EQ(id_in(*taken, i), rows[i]);
  };
  const std::jthread first(read, 1);
  const std::jthread second(read, 2);
}

TEST(Dataset, DamagedPublicParquetGivesRowsOrADataError) {
  const char* const data = std::getenv("SHARDSMITH_TEST_DATA");
  if (data == nullptr) {
    GTEST_SKIP() << "SHARDSMITH_TEST_DATA does not name the folder of public test files";
  }
  const ScratchFolder folder;
  std::mt19937 random(3);
  int refused = 0;
  for (const char* name :
       {"nullable.impala", "alltypes_plain", "datapage_v2.snappy", "byte_array_decimal"}) {
    std::ifstream file(std::string(data) + "/tables/parquet/" + name + ".parquet",
                       std::ios::binary);
    const std::string whole(std::istreambuf_iterator<char>(file), {});
    for (int turn = 0; turn < 200; ++turn) {
      std::string damaged = whole;
      damaged[random() % (whole.size() / 2)] = static_cast<char>(random());
      try {
        const Dataset dataset = open(folder.write("damaged", damaged));
        EXPECT_EQ(dataset.take(std::vector<int64_t>{-1, 0})->num_rows(), 2);
      } catch (const DataError&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 50);
}

}  // namespace
}  // namespace shardsmith
