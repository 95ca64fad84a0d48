#include "load/length_groups.h"

#include <algorithm>
#include <utility>

#include "base/heartbeat.h"
#include "base/permutation.h"

namespace shardsmith {
namespace {

// Saved states rely on this number.
constexpr int64_t kGroupedSteps = 64;

LoaderOptions as_one_rank(LoaderOptions options) {
  options.batch_size *= std::exchange(options.world_size, 1);
  options.rank = 0;
  return options;
}

}  // namespace

LengthGroups::LengthGroups(const Feed& feed, const LoaderOptions& options)
    : feed_(feed),
      global_batch_(options.batch_size * options.world_size),
      shuffles_(options.shuffle),
      schedule_({feed.size()}, as_one_rank(options)) {}

void LengthGroups::regroup(int64_t epoch, int64_t step, Schedule::Turn& turn) const {
  // A last batch that is short or padded stays as it is, where frameworks look for it.
  const int64_t full_steps = feed_.size() / global_batch_;
  if (step >= full_steps) return;
  const int64_t first_step = step - (step % kGroupedSteps);
  const int64_t steps = std::min(kGroupedSteps, full_steps - first_step);
  const auto items = sorted(epoch, first_step, steps);
  int64_t batch = step - first_step;
  if (shuffles_) batch = Permutation(steps, derive_seed(~turn.seed, ~first_step))(batch);
  std::copy_n(items->begin() + (batch * global_batch_) + (turn.position % global_batch_),
              turn.items.size(), turn.items.begin());
}

std::shared_ptr<const std::vector<int64_t>> LengthGroups::sorted(int64_t epoch, int64_t first_step,
                                                                 int64_t steps) const {
  const auto key = static_cast<int64_t>(derive_seed(epoch, first_step));
  if (auto known = runs_.find<std::vector<int64_t>>(key)) return known;
  std::vector<std::pair<int64_t, int64_t>> measured;
  for (int64_t step = first_step; step < first_step + steps; ++step, heartbeat()) {
    for (const int64_t item : schedule_.at(epoch, step).items) {
      measured.emplace_back(feed_.length_of(item), item);
    }
  }
  std::ranges::stable_sort(measured, std::greater(), [](const auto& one) { return one.first; });
  auto items = std::make_shared<std::vector<int64_t>>();
  for (const auto& [length, item] : measured) items->push_back(item);
  runs_.put(key, items, 8 * std::ssize(*items));
  return items;
}

}  // namespace shardsmith
