#include "load/schedule.h"

#include "base/fail.h"
#include "base/permutation.h"
#include "base/text.h"
#include "load/block_shuffle.h"

namespace shardsmith {

Schedule::Schedule(std::vector<int64_t> group_sizes, const LoaderOptions& options)
    : sizes_(std::move(group_sizes)), options_(options) {
  if (options.batch_size < 1 || options.batch_size > INT32_MAX || options.block < 1) {
    throw UsageError("batch_size and block must be at least 1, and batch_size under 2^31");
  }
  if (options.rank < 0 || options.rank >= options.world_size || options.world_size > INT32_MAX) {
    fail<UsageError>("there is no rank {} in a world of {}", options.rank, options.world_size);
  }
  if (!is_one_of(options.remainder, {"short", "drop", "pad"})) {
    fail<UsageError>("remainder is 'short', 'drop' or 'pad', not '{}'",
                     printable(options.remainder));
  }
  const int64_t global = options.batch_size * options.world_size;
  std::vector<int64_t> starts = {0};
  for (const int64_t size : sizes_) {
    const bool has_rest = size % global != 0 && options.remainder != "drop";
    starts.push_back(starts.back() + (size / global) + (has_rest ? 1 : 0));
  }
  steps_ = RowIndex(std::move(starts));
}

uint64_t Schedule::seed_of(int64_t epoch) const { return derive_seed(options_.seed, epoch); }

Schedule::Turn Schedule::at(int64_t epoch, int64_t step) const {
  if (epoch < 0 || step < 0 || step >= steps()) {
    fail<RangeError>("epoch {} has no step {}: an epoch has {}", epoch, step, steps());
  }
  const uint64_t seed = seed_of(epoch);
  const int64_t batch =
      options_.shuffle && sizes_.size() > 1 ? Permutation(steps(), seed)(step) : step;
  const size_t group = steps_.find(batch);
  const int64_t size = sizes_[group];
  const int64_t global = options_.batch_size * options_.world_size;
  const int64_t first = (batch - steps_.start(group)) * global;
  const int64_t count = options_.remainder == "pad" ? global : std::min(global, size - first);
  // The first ranks take one more each, if it does not come out even.
  const auto start_of = [&](int64_t rank) {
    return (rank * (count / options_.world_size)) + std::min(rank, count % options_.world_size);
  };

  Turn turn{group, {}, (step * global) + start_of(options_.rank), seed};
  const BlockShuffle shuffled(size, options_.block, derive_seed(seed, group));
  const int64_t end = start_of(options_.rank + 1);
  turn.items.reserve(end - start_of(options_.rank));
  for (int64_t i = start_of(options_.rank); i < end; ++i) {
    const int64_t position = (first + i) % size;
    turn.items.push_back(options_.shuffle && !options_.pool_bytes ? shuffled(position) : position);
  }
  return turn;
}

}  // namespace shardsmith
