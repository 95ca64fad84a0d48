// Every way that threads share an object, for ThreadSanitizer to watch.

#include <arrow/scalar.h>
#include <arrow/table.h>
#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <stdexcept>
#include <thread>

#include "base/ordered_queue.h"
#include "shardsmith/shardsmith.h"
#include "support.h"

namespace shardsmith {
namespace {

void on_four_threads(const std::function<void(int)>& work) {
  set_threads(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; ++i) threads.emplace_back(work, i);
  }
  set_threads(0);
}

std::string numbered_rows(int count) {
  std::string csv = "text\n";
  for (int i = 0; i < count; ++i) csv += "row " + std::to_string(i) + "\n";
  return csv;
}

// The most of something that there has been at once.
struct Peak {
  void add(int amount) {
    const int total = now += amount;
    for (int seen = most; seen < total && !most.compare_exchange_weak(seen, total);) continue;
  }

  void stay_a_moment() {
    add(1);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    add(-1);
  }

  std::atomic<int> now = 0;
  std::atomic<int> most = 0;
};

[[noreturn]] void beat_for_ever() {
  for (;; heartbeat()) std::this_thread::yield();
}

TEST(ParallelFor, RunsEachJobOnce) {
  for (const auto kind : {Threads::kComputing, Threads::kWhenSlow, Threads::kBlockingIo}) {
    for (const size_t count : {0, 1, 2, 5000}) {
      std::vector<int> runs(count);
      parallel_for(count, {4, kind}, [&](size_t i) { ++runs[i]; });
      EXPECT_EQ(runs, std::vector<int>(count, 1));
    }
  }
}

TEST(ParallelFor, RethrowsTheFirstFailureAndStopsLaterJobs) {
  try {
    parallel_for(100, 4, [](size_t i) {
      if (i == 5) std::this_thread::sleep_for(std::chrono::milliseconds(5));
      if (i == 5 || i == 7) throw std::runtime_error(std::to_string(i));
      if (i > 5) beat_for_ever();
    });
    ADD_FAILURE();
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "5");
  }
}

TEST(ParallelFor, PassesOnWhatTheCallersHeartbeatThrows) {
  int beats = 0;
  const HeartbeatScope scope([&] {
    if (++beats == 2) throw std::domain_error("stop");
  });
  const auto nested = [](size_t) { parallel_for(3, 3, [](size_t) { beat_for_ever(); }); };
  EXPECT_THROW(parallel_for(3, 3, nested), std::domain_error);
}

TEST(ThreadBudget, BoundsLoopsWithinQueuesWithinLoops) {
  for (const int threads : {1, 2, 3}) {
    const ThreadBudget budget(threads);
    Peak busy;
    parallel_for(4, 8, [&](size_t) {
      OrderedQueue queue({.threads = 8, .most_jobs = 3});
      for (int i = 0; i < 8; ++i) {
        queue.push(0, [&] {
          parallel_for(4, 8, [&](size_t) { busy.stay_a_moment(); });
          return [&] { busy.stay_a_moment(); };
        });
      }
      queue.drain();
    });
    EXPECT_LE(busy.most, threads);
  }
}

TEST(ThreadBudget, DoesNotHoldBackBlockingIo) {
  const ThreadBudget budget(1);
  std::atomic<int> arrived = 0;
  parallel_for(6, {6, Threads::kBlockingIo}, [&](size_t) {
    for (++arrived; arrived < 6;) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 6);
}

TEST(OrderedQueue, DeliversInOrderWithinItsBytes) {
  for (const bool to_caller : {false, true}) {
    Peak bytes;
    std::vector<int> delivered;
    const auto caller = std::this_thread::get_id();
    OrderedQueue queue({.threads = 4, .most_bytes = 20, .delivers_to_caller = to_caller});
    for (int i = 0; i < 300; ++i) {
      queue.push(i % 9, [&, i] {
        bytes.add(i % 9);
        std::this_thread::sleep_for(std::chrono::microseconds(i * 37 % 200));
        return [&, i] {
          EXPECT_TRUE(!to_caller || std::this_thread::get_id() == caller);
          delivered.push_back(i);
          bytes.add(-(i % 9));
        };
      });
    }
    queue.drain();
    std::vector<int> expected(300);
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_EQ(delivered, expected);
    EXPECT_LE(bytes.most, 20);
  }
}

TEST(OrderedQueue, DeliversWhatCameBeforeAFailureAndAbandonsTheRest) {
  int delivered = 0;
  OrderedQueue queue({.threads = 3});
  const auto fill = [&] {
    for (int i = 0; i < 10; ++i) {
      queue.push(0, [&, i]() -> OrderedQueue::Delivery {
        if (i == 4) throw std::domain_error("the fifth");
        if (i > 4) beat_for_ever();
        return [&] { ++delivered; };
      });
    }
    queue.drain();
  };
  EXPECT_THROW(fill(), std::domain_error);
  EXPECT_THROW(queue.drain(), std::domain_error);
  EXPECT_EQ(delivered, 4);
}

TEST(Threads, ShareADatasetWhileItIsAppendedToAndVerified) {
  for (const char* format : {"arrow", "parquet"}) {
    const ScratchFolder folder;
    PackOptions options{.format = format, .shard_rows = 50, .threads = 3, .no_sync = true};
    pack_table({folder.write("a.csv", numbered_rows(2000))}, folder.path("out"), options);
    const Dataset rows = open(folder.path("out")).shuffle(1);
    const std::vector<int64_t> order = rows.source_rows();
    options.append = true;
    on_four_threads([&](int thread) {
      if (thread == 0) {
        pack_table({folder.write("b.csv", numbered_rows(200))}, folder.path("out"), options);
        EXPECT_TRUE(verify(folder.path("out"), {.threads = 2}).ok());
      }
      const auto texts = rows.slice(0, 600)->column(0);
      for (int64_t i = 0; i < 600; i += 37) {
        EXPECT_EQ((*texts->GetScalar(i))->ToString(), "row " + std::to_string(order[i]));
      }
    });
  }
}

TEST(Threads, ShareAnArrayInEitherKindOfFile) {
  std::vector<int32_t> values(size_t{64} * 64 * 64);
  std::iota(values.begin(), values.end(), 0);
  const Array source = Array::from_memory(values.data(), {{64, 64, 64}, "<i4"});
  const ScratchFolder folder;
  for (const char* name : {"a.b2nd", "a.h5"}) {
    write_array(folder.path(name), source, {.layout = {.chunks = {{16, 32, 32}}}, .threads = 3});
    const Array array = open_array(folder.path(name));
    on_four_threads([&](int /*thread*/) {
      std::vector<int32_t> read(values.size());
      array.read({}, std::as_writable_bytes(std::span(read)));
      EXPECT_EQ(read, values);
    });
  }
}

TEST(Threads, RunTheSameTasksOfAPlanAtOnce) {
  const ScratchFolder folder;
  const std::string input = folder.write("a.csv", numbered_rows(400));
  PackOptions options{.shard_rows = 50, .no_sync = true};
  const PackSummary alone = pack_table({input}, folder.path("alone"), options);
  options.plan_only = true;
  pack_table({input}, folder.path("out"), options);
  on_four_threads([&](int thread) {
    PlannedPack plan(folder.path("out"), {.threads = 2});
    plan.run(plan.share(thread % 2, 2));
  });
  EXPECT_EQ(PlannedPack(folder.path("out"), {}).commit().dataset_hash, alone.dataset_hash);
}

TEST(Threads, PackSamplesAndShareThem) {
  const auto field_of = [](int sample) { return std::string(400, static_cast<char>(sample % 5)); };
  const SampleProducer events = [&, made = 0]() mutable -> SampleEvent {
    const int sample = made / 2;
    if (sample == 20) return {};
    if (made++ % 2 == 1) return {.kind = SampleEvent::Kind::kEndOfSample};
    const NodeValue value{"<i4", {100}, arrow::Buffer::FromString(field_of(sample))};
    return {.kind = SampleEvent::Kind::kStep,
            .tree = {"CGNSTree", {}, {{"p", value, {}, "DataArray_t"}}, "CGNSTree_t"}};
  };
  const ScratchFolder folder;
  pack_cgns({events}, folder.path("out"), {.shard_rows = 4, .threads = 3, .no_sync = true});
  const Dataset rows = open(folder.path("out")).select_columns({"sample"});
  const SampleReader reader;
  on_four_threads([&](int /*thread*/) {
    for (int row = 0; row < 20; ++row) {
      const auto sample = reader.read(*rows.slice(row, row + 1)->column(0)->chunk(0), 0);
      const auto value = sample ? sample->field("p")[0] : std::nullopt;
      EXPECT_EQ(value ? value->bytes->ToString() : "", field_of(row));
    }
  });
}

}  // namespace
}  // namespace shardsmith
