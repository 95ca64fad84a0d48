#include "shardsmith/loader.h"

#include <arrow/buffer.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <future>

#include "base/fail.h"
#include "base/hash.h"
#include "base/ordered_queue.h"
#include "base/permutation.h"
#include "load/buckets.h"
#include "load/schedule.h"
#include "load/stages/stage.h"
#include "shardsmith/detail/front_end.h"

namespace shardsmith {

struct Loader::Plan {
  Dataset dataset;
  LoaderOptions options;
  std::unique_ptr<Feed> feed;
  std::vector<std::unique_ptr<Stage>> stages;
  std::vector<RowSet> buckets;
  bool turning_matters;
  Schedule schedule;
};

namespace {

class RowFeed : public Feed {
 public:
  explicit RowFeed(Dataset rows) : rows_(std::move(rows)) {}

  int64_t size() const override { return rows_.size(); }
  std::string place_of(int64_t item) const override { return rows_.place_of(item); }
  std::vector<double> repeats() const override { return rows_.repeats(); }
  Batch read(std::span<const int64_t> items, const ReadContext& context) const override {
    return {.table = rows_.take(items, {context.threads, true})};
  }

 private:
  Dataset rows_;
};

Batch make_batch(const Loader::Plan& plan, Draw draw) {
  // With no row, a stage could not tell its tensors' dtypes and shapes.
  const bool borrows_row = draw.items.empty() && !plan.stages.empty();
  const int64_t item = 0;
  const uint64_t seed = 0;
  if (borrows_row) {
    draw.items = {&item, 1};
    draw.seeds = {&seed, 1};
  }
  Batch batch = plan.feed->read(draw.items, draw.context);
  for (const auto& stage : plan.stages) stage->apply(draw, batch);
  if (borrows_row) {
    batch.table = batch.table->Slice(0, 0);
    for (BatchTensor& tensor : batch.tensors) tensor.shape[0] = 0;
  }
  return batch;
}

// Reads the items one by one, to say which of them fails.
template <typename Failure>
[[noreturn]] void blame_item(const Loader::Plan& plan, const Draw& draw, const Failure& error) {
  for (size_t i = 0; i < draw.items.size(); ++i, heartbeat()) {
    try {
      make_batch(plan, {draw.feed, draw.items.subspan(i, 1), draw.seeds.subspan(i, 1), draw.bucket,
                        draw.context});
    } catch (const Failure& own) {
      const std::string place = draw.feed.place_of(draw.items[i]);
      if (std::string_view(own.what()).starts_with(place)) throw;
      fail<Failure>("{}: {}", place, own.what());
    }
  }
  throw error;
}

int64_t bytes_in(const Batch& batch) {
  int64_t bytes = batch.table ? arrow::util::TotalBufferSize(*batch.table) : 0;
  for (const BatchTensor& tensor : batch.tensors) bytes += tensor.bytes->size();
  return bytes;
}

}  // namespace

Loader::Loader(const Dataset& dataset, const LoaderOptions& options) {
  const ThreadBudget budget(options.threads);
  if (options.min_size != 0 && options.buckets.empty()) throw UsageError("min_size needs buckets");
  std::vector<std::unique_ptr<Stage>> stages;
  for (MakeStage* const make : kStages) {
    if (auto stage = make(dataset, options)) stages.push_back(std::move(stage));
  }
  if (options.context && !stages.empty()) {
    throw UsageError("context, which makes windows, and the options for rows exclude each other");
  }
  std::unique_ptr<Feed> feed = options.context
                                   ? window_feed(dataset, *options.context, options.fields)
                                   : std::make_unique<RowFeed>(dataset);
  std::vector<int64_t> sizes = {feed->size()};
  FilledBuckets buckets;
  if (!options.buckets.empty()) {
    buckets = fill_buckets(dataset, options.buckets, options.min_size, Turning::kAll);
    sizes.resize(buckets.rows.size());
    std::ranges::transform(buckets.rows, sizes.begin(), &RowSet::size);
  }
  plan_ = std::make_shared<Plan>(Plan{dataset, options, std::move(feed), std::move(stages),
                                      std::move(buckets.rows), buckets.turning_matters,
                                      Schedule(std::move(sizes), options)});
}

int64_t Loader::steps() const { return plan_->schedule.steps(); }
std::string Loader::place_of(int64_t item) const {
  if (item < 0 || item >= plan_->feed->size()) fail<RangeError>("there is no item {}", item);
  return plan_->feed->place_of(item);
}
int Loader::threads() const { return thread_count(plan_->options.threads); }
std::vector<double> Loader::repeats() const { return plan_->feed->repeats(); }

int64_t Loader::left_out() const {
  int64_t rows = plan_->buckets.empty() ? 0 : plan_->dataset.size();
  for (const RowSet& bucket : plan_->buckets) rows -= bucket.size();
  return rows;
}

std::string Loader::fingerprint() const {
  const LoaderOptions& o = plan_->options;
  const ThreadBudget budget(o.threads);
  Hasher hasher;
  hasher.add_item(plan_->dataset.fingerprint());
  // Saved states hold this list, so it cannot grow. The feed and the stages add any other option.
  hasher.add_item(fmt::format("{} {} {} {} {} {} {} {} {} [{}]", o.batch_size * o.world_size,
                              o.seed, o.shuffle, o.block, o.remainder, o.context.value_or(0),
                              o.min_size, o.steps.value_or(0), o.points.value_or(0),
                              fmt::join(o.crop, " ")));
  hasher.add_item(bytes_of(std::span(o.buckets)));
  plan_->feed->add_options(hasher);
  for (const auto& stage : plan_->stages) stage->add_options(hasher);
  // A state of batches that went by the stored shapes names other rows.
  if (plan_->turning_matters) hasher.add_item("turned");
  return hasher.hex();
}

Batch Loader::batch(int64_t epoch, int64_t step) const {
  const ThreadBudget budget(plan_->options.threads);
  Schedule::Turn turn = plan_->schedule.at(epoch, step);
  std::vector<uint64_t> seeds(turn.items.size());
  for (size_t i = 0; i < turn.items.size(); ++i) {
    if (!plan_->buckets.empty()) turn.items[i] = plan_->buckets[turn.group][turn.items[i]];
    seeds[i] = derive_seed(~turn.seed, turn.position + i);
  }
  Draw draw{*plan_->feed, turn.items, seeds, {}, {threads()}};
  if (!plan_->buckets.empty()) draw.bucket = plan_->options.buckets[turn.group];
  Batch batch;
  try {
    batch = make_batch(*plan_, draw);
  } catch (const NotFoundError& error) {
    blame_item(*plan_, draw, error);
  } catch (const StorageError& error) {
    blame_item(*plan_, draw, error);
  } catch (const DataError& error) {
    blame_item(*plan_, draw, error);
  }
  batch.items = std::move(turn.items);
  batch.position = turn.position;
  return batch;
}

struct BatchStream::State {
  Loader loader;
  int64_t epoch;
  int64_t next_step;
  int64_t most_bytes;
  int threads;
  /// Of any batch so far, or zero before the first.
  int64_t largest = 0;
  pid_t process = getpid();
  std::future<Batch> delivered;
  OrderedQueue ahead{{.threads = threads, .delivers_to_caller = true}};

  void read_ahead() {
    const int64_t room =
        largest == 0 ? 1 : std::clamp<int64_t>(most_bytes / largest, 1, 4 * threads);
    while (ahead.size() < room && next_step < loader.steps()) {
      ahead.push(0, [this, step = next_step] {
        // A batch that fails does not end the stream.
        const auto task = std::make_shared<std::packaged_task<Batch()>>(
            [this, step] { return loader.batch(epoch, step); });
        (*task)();
        return [this, task] { delivered = task->get_future(); };
      });
      ++next_step;
    }
  }
};

BatchStream Loader::stream(int64_t epoch, int64_t first_step) const {
  const LoaderOptions& options = plan_->options;
  // The queue keeps the budget, so its batches and the reads within them share it.
  const ThreadBudget budget(options.threads);
  // NOLINTNEXTLINE(modernize-make-unique): it cannot be moved.
  return BatchStream(std::unique_ptr<BatchStream::State>(
      new BatchStream::State{*this, epoch, first_step, options.prefetch_bytes, threads()}));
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
