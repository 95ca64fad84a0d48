#include "shardsmith/loader.h"

#include <arrow/buffer.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <deque>

#include "base/fail.h"
#include "base/hash.h"
#include "base/permutation.h"
#include "base/thread_pool.h"
#include "load/buckets.h"
#include "load/feed.h"
#include "load/schedule.h"

namespace shardsmith {

struct Loader::Plan {
  Dataset dataset;
  LoaderOptions options;
  std::unique_ptr<Feed> feed;
  std::vector<RowSet> buckets;
  bool turning_matters;
  Schedule schedule;
};

namespace {

std::unique_ptr<Feed> choose_feed(const Dataset& dataset, const LoaderOptions& options) {
  const bool of_samples =
      options.steps || options.points || (!options.fields.empty() && !options.context);
  const std::array asked = {options.context.has_value(), !options.buckets.empty(),
                            !options.crop.empty(), of_samples};
  if (std::ranges::count(asked, true) > 1) {
    throw UsageError("context, buckets, crop and the options for samples exclude each other");
  }
  if (options.min_size != 0 && options.buckets.empty()) throw UsageError("min_size needs buckets");
  if (options.context) return window_feed(dataset, *options.context, options.fields);
  if (!options.crop.empty()) return crop_feed(dataset, options.crop);
  if (of_samples) return sample_feed(dataset, options);
  return std::make_unique<RowFeed>(dataset);
}

// Reads the items one by one, to say which of them fails.
template <typename Failure>
[[noreturn]] void blame_item(const Feed& feed, std::span<const int64_t> items,
                             std::span<const uint64_t> seeds, const Failure& error) {
  for (size_t i = 0; i < items.size(); ++i) {
    try {
      feed.read(items.subspan(i, 1), seeds.subspan(i, 1));
    } catch (const Failure& own) {
      const std::string place = feed.place_of(items[i]);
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
  std::unique_ptr<Feed> feed = choose_feed(dataset, options);
  std::vector<int64_t> sizes = {feed->size()};
  FilledBuckets buckets;
  if (!options.buckets.empty()) {
    buckets = fill_buckets(dataset, options.buckets, options.min_size, Turning::kAll);
    sizes.resize(buckets.rows.size());
    std::ranges::transform(buckets.rows, sizes.begin(), &RowSet::size);
  }
  plan_ =
      std::make_shared<Plan>(Plan{dataset, options, std::move(feed), std::move(buckets.rows),
                                  buckets.turning_matters, Schedule(std::move(sizes), options)});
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
  Hasher hasher;
  hasher.add_item(plan_->dataset.fingerprint());
  hasher.add_item(fmt::format("{} {} {} {} {} {} {} {} {} [{}]", o.batch_size * o.world_size,
                              o.seed, o.shuffle, o.block, o.remainder, o.context.value_or(0),
                              o.min_size, o.steps.value_or(0), o.points.value_or(0),
                              fmt::join(o.crop, " ")));
  hasher.add_item(bytes_of(std::span(o.buckets)));
  for (const std::string& field : o.fields) hasher.add_item(field);
  // A state of batches that went by the stored shapes names other rows.
  if (plan_->turning_matters) hasher.add_item("turned");
  return hasher.hex();
}

Batch Loader::batch(int64_t epoch, int64_t step) const {
  Schedule::Turn turn = plan_->schedule.at(epoch, step);
  std::vector<uint64_t> seeds(turn.items.size());
  for (size_t i = 0; i < turn.items.size(); ++i) {
    if (!plan_->buckets.empty()) turn.items[i] = plan_->buckets[turn.group][turn.items[i]];
    seeds[i] = derive_seed(~turn.seed, turn.position + i);
  }
  Batch batch;
  try {
    batch = plan_->feed->read(turn.items, seeds);
  } catch (const NotFoundError& error) {
    blame_item(*plan_->feed, turn.items, seeds, error);
  } catch (const StorageError& error) {
    blame_item(*plan_->feed, turn.items, seeds, error);
  } catch (const DataError& error) {
    blame_item(*plan_->feed, turn.items, seeds, error);
  }
  if (!plan_->buckets.empty()) {
    BatchTensor sizes = make_tensor("bucket", "<i8", {std::ssize(turn.items), 2});
    std::fill_n(sizes.bytes->mutable_data_as<Bucket>(), turn.items.size(),
                plan_->options.buckets[turn.group]);
    batch.tensors.push_back(std::move(sizes));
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
  std::deque<std::future<Batch>> ahead;
  ThreadPool pool{threads};

  void read_ahead() {
    const int64_t room =
        largest == 0 ? 1 : std::clamp<int64_t>(most_bytes / largest, 1, 4 * threads);
    while (std::ssize(ahead) < room && next_step < loader.steps()) {
      ahead.push_back(
          pool.submit([this, step = next_step++] { return loader.batch(epoch, step); }));
    }
  }
};

BatchStream Loader::stream(int64_t epoch, int64_t first_step) const {
  const LoaderOptions& options = plan_->options;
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
  if (state.ahead.empty()) return {};
  while (state.ahead.front().wait_for(kHeartbeatInterval) != std::future_status::ready) {
    if (on_wait) on_wait({});
  }
  std::future<Batch> ready = std::move(state.ahead.front());
  state.ahead.pop_front();
  Batch batch = ready.get();
  state.largest = std::max({state.largest, bytes_in(batch), int64_t{1}});
  state.read_ahead();
  return batch;
}

}  // namespace shardsmith
