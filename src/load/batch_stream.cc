#include <arrow/buffer.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <unistd.h>

#include <future>

#include "base/ordered_queue.h"
#include "io/read_ahead.h"
#include "load/plan.h"
#include "load/pool/pool.h"
#include "shardsmith/detail/front_end.h"

namespace shardsmith {
namespace {

// While a disk is being waited for, this many batches are under way, to keep its queue full. Those
// that wait lend their place in the budget, so no more compute at once than otherwise.
constexpr int kColdBatches = 16;

int64_t bytes_in(const Batch& batch) {
  int64_t bytes = batch.table ? arrow::util::TotalBufferSize(*batch.table) : 0;
  for (const BatchTensor& tensor : batch.tensors) bytes += tensor.bytes->size();
  return bytes;
}

std::unique_ptr<Pool> start_pool(const Loader::Plan& plan, int64_t epoch, int threads) {
  if (!plan.pool) return nullptr;
  const int64_t ahead = plan.options.prefetch_bytes / plan.pool->unit_bytes;
  return std::make_unique<Pool>(*plan.feed, plan.pool->order(plan.schedule.seed_of(epoch)), threads,
                                std::clamp<int64_t>(ahead, 1, 3 * threads));
}

}  // namespace

struct BatchStream::State {
  Loader loader;
  const Loader::Plan& plan;
  int64_t epoch;
  int64_t next_step;
  int threads;
  std::unique_ptr<Pool> pool = start_pool(plan, epoch, threads);
  /// How many batches may be under way.
  int depth = threads;
  /// Of any batch so far, or zero before the first.
  int64_t largest = 0;
  pid_t process = getpid();
  std::future<Batch> delivered;
  OrderedQueue ahead{{.threads = threads, .delivers_to_caller = true}};

  std::function<Batch()> maker_of(int64_t step) {
    const auto alone = [this, step] { return loader.batch(epoch, step); };
    if (!pool) return alone;
    Schedule::Turn turn = plan.schedule.at(epoch, step);
    if (turn.items.empty()) return alone;
    std::vector<Pool::Pick> picks = pool->plan(step, turn.items);
    return [this, alone, turn = std::move(turn), picks = std::move(picks)]() mutable {
      // What is wrong with a piece may not concern these items. If it does, the error names one.
      Batch read;
      try {
        read = pool->gather(std::exchange(picks, {}));
      } catch (const DataError&) {
        return alone();
      } catch (const StorageError&) {
        return alone();
      }
      turn.items = std::move(read.items);
      return plan.finish(std::move(turn), std::move(read));
    };
  }

  void read_ahead() {
    const int wanted = !pool && io::has_waited_lately() ? std::max(threads, kColdBatches) : threads;
    if (std::exchange(depth, wanted) != wanted) ahead.set_threads(depth);
    const int64_t room = largest == 0 ? 1
                                      : std::clamp<int64_t>(plan.options.prefetch_bytes / largest,
                                                            1, std::max(4 * threads, 2 * depth));
    for (; ahead.size() < room && next_step < loader.steps(); ++next_step) {
      // A batch that fails does not end the stream.
      const auto task = std::make_shared<std::packaged_task<Batch()>>(maker_of(next_step));
      ahead.push(0, [this, task] {
        (*task)();
        return [this, task] { delivered = task->get_future(); };
      });
    }
  }
};

BatchStream Loader::stream(int64_t epoch, int64_t first_step) const {
  // The queues keep the budget, so their jobs and the reads within them share it.
  const ThreadBudget budget(plan_->options.threads);
  // NOLINTNEXTLINE(modernize-make-unique): it cannot be moved.
  return BatchStream(std::unique_ptr<BatchStream::State>(
      new BatchStream::State{*this, *plan_, epoch, first_step, threads()}));
}

BatchStream::BatchStream(std::unique_ptr<State> state) : state_(std::move(state)) {}
BatchStream::BatchStream(BatchStream&&) noexcept = default;

BatchStream::~BatchStream() {
  // A forked child has none of the threads, and could wait for ever for them to end.
  if (state_ && state_->process != getpid()) std::ignore = state_.release();
}

std::optional<Batch> BatchStream::next(const ProgressCallback& on_wait) {
  State& state = *state_;
  if (state.process != getpid())
    throw UsageError("a pass over a loader cannot go on after fork; start another");
  state.read_ahead();
  const int64_t waiting = state.ahead.size();
  if (waiting == 0) return {};
  const auto wait = [&] { state.ahead.wait_until(waiting - 1); };
  on_wait ? run_with_checks(wait, on_wait) : wait();
  Batch batch = state.delivered.get();
  state.largest = std::max({state.largest, bytes_in(batch), int64_t{1}});
  state.read_ahead();
  return batch;
}

}  // namespace shardsmith
