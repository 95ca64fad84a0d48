#include "dataset/views/phases.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "base/permutation.h"

namespace shardsmith {

PhasePlan::PhasePlan(std::vector<int64_t> sizes, const MixOptions& options, int64_t unit)
    : sizes_(std::move(sizes)),
      seed_(options.seed),
      draws_(sizes_.size()),
      seniority_(sizes_.size(), -1) {
  constexpr int64_t kLongestMix = int64_t{1} << 62;
  if (!options.weights.empty() || options.length) {
    throw UsageError("a mix takes either phases, or weights and a length");
  }
  std::vector<int64_t> starts = {0};
  int64_t total = 0;
  for (size_t number = 0; const auto& [length, weights] : options.phases) {
    if (length < 0) fail<UsageError>("phase {} of the mix has a negative length", number);
    if (length > kLongestMix - total) throw UsageError("the mix would be too long");
    Phase phase = phase_of(weights, number++);
    total += length;
    if (total / unit == starts.back()) continue;
    if (phases_.empty() || phases_.back().sources != phase.sources ||
        phases_.back().ends != phase.ends) {
      phases_.push_back(std::move(phase));
      starts.push_back(0);
    }
    starts.back() = total / unit;
  }
  index_ = RowIndex(std::move(starts));

  int64_t used = 0;
  for (size_t i = 0; i < phases_.size(); ++i) {
    for (const size_t source : phases_[i].sources) {
      phases_[i].before.push_back(draws_[source]);
      if (seniority_[source] < 0) seniority_[source] = used++;
    }
    count_draws(i, 0, phases_[i].sources.size(), index_.start(i + 1) - index_.start(i));
  }
}

PhasePlan::Phase PhasePlan::phase_of(std::vector<double> weights, size_t number) const {
  if (weights.empty()) weights.assign(sizes_.begin(), sizes_.end());
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (weights.size() != sizes_.size() || !std::isfinite(total) || total <= 0 ||
      std::ranges::min(weights) < 0) {
    fail<UsageError>(
        "phase {} of a mix of {} datasets needs as many weights, not all zero and none "
        "negative",
        number, sizes_.size());
  }
  Phase phase{.ends = {0}};
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    if (sizes_[i] == 0) fail<UsageError>("dataset {} of the mix has a weight, but is empty", i);
    phase.sources.push_back(i);
    phase.ends.push_back(phase.ends.back() +
                         std::max<int64_t>(std::llround(std::ldexp(weights[i] / total, 32)), 1));
  }
  return phase;
}

// The sources are halved again and again, and each half gets its share of every prefix. Each phase
// rounds that share at a point of its own, so that many short phases favour neither half.
int64_t PhasePlan::later_among(size_t phase, size_t first, size_t last, int64_t count) const {
  const std::vector<int64_t>& ends = phases_[phase].ends;
  const size_t middle = (first + last) / 2;
  const int64_t all = ends[last] - ends[first];
  const int64_t rounding = pick_below(all, derive_seed(derive_seed(seed_, phase), middle));
  return static_cast<int64_t>(
      ((static_cast<__int128_t>(count) * (ends[last] - ends[middle])) + rounding) / all);
}

void PhasePlan::count_draws(size_t phase, size_t first, size_t last, int64_t count) {
  if (last - first == 1) {
    draws_[phases_[phase].sources[first]] += count;
    return;
  }
  const int64_t later = later_among(phase, first, last, count);
  count_draws(phase, first, (first + last) / 2, count - later);
  count_draws(phase, (first + last) / 2, last, later);
}

PhasePlan::Draw PhasePlan::operator()(int64_t position) const {
  const size_t phase = index_.find(position);
  position -= index_.start(phase);
  size_t first = 0;
  for (size_t last = phases_[phase].sources.size(); last - first > 1;) {
    const size_t middle = (first + last) / 2;
    const int64_t later = later_among(phase, first, last, position);
    const bool is_later = later_among(phase, first, last, position + 1) > later;
    position = is_later ? later : position - later;
    (is_later ? first : last) = middle;
  }
  return {phases_[phase].sources[first], phases_[phase].before[first] + position};
}

std::vector<double> PhasePlan::repeats() const {
  std::vector<double> result(sizes_.size());
  for (size_t i = 0; i < sizes_.size(); ++i) {
    result[i] =
        static_cast<double>(draws_[i]) / static_cast<double>(std::max<int64_t>(sizes_[i], 1));
  }
  return result;
}

std::vector<size_t> PhasePlan::add_past(Hasher& hasher, int64_t position) const {
  hasher.add_number(static_cast<int64_t>(seed_));
  hasher.add_number(position);
  std::vector<size_t> used;
  for (size_t i = 0; i < phases_.size() && index_.start(i) < position; ++i) {
    hasher.add_number(index_.start(i));
    hasher.add_item(bytes_of(std::span(phases_[i].ends)));
    for (const size_t source : phases_[i].sources) {
      hasher.add_number(seniority_[source]);
      if (seniority_[source] == std::ssize(used)) used.push_back(source);
    }
  }
  return used;
}

}  // namespace shardsmith
