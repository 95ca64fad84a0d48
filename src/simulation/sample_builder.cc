#include "simulation/sample_builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"

namespace shardsmith {
namespace {

std::optional<double> repeated_time(std::vector<double> times) {
  std::ranges::sort(times);
  const auto found = std::ranges::adjacent_find(times);
  if (found == times.end()) return {};
  return *found;
}

}  // namespace

int32_t SampleBuilder::position_of(const MeasuredNode& node) {
  Hasher key;
  key.add_item(node.stored.path);
  key.add_item(node.stored.label);
  key.add(bytes_of(std::span(node.stored.hash)));
  const auto [entry, is_new] =
      positions_.emplace(key.digest(), static_cast<int32_t>(built_.stored.nodes.size()));
  if (is_new) {
    if (positions_.size() > cgns::kMostNodes) {
      fail<DataError>("it has more than {} distinct nodes", cgns::kMostNodes);
    }
    built_.stored.nodes.push_back(node.stored);
    built_.moments.push_back(node.moments);
  }
  return entry->second;
}

void SampleBuilder::add(const MeasuredPiece& piece) {
  std::vector<int32_t> positions;
  positions.reserve(piece.nodes.size());
  for (const MeasuredNode& node : piece.nodes) positions.push_back(position_of(node));
  for (std::vector<int32_t> step : piece.steps.nodes) {
    for (int32_t& node : step) node = positions[node];
    built_.stored.steps.push_back(std::move(step));
  }
  built_.stored.whole = ++pieces_ == 1 && piece.whole;
  if (built_.doubt.empty()) built_.doubt = piece.steps.doubt;
  stated_.insert(stated_.end(), piece.steps.times.begin(), piece.steps.times.end());
  counted_ |= piece.steps.counted;
  if (piece.number) numbers_.push_back(*piece.number);
  has_files_ |= piece.is_file;
}

std::vector<double> SampleBuilder::choose_times() {
  const size_t steps = built_.stored.steps.size();
  if (stated_.size() == steps) {
    // Solvers that write the same time into every file, or count from one in each, say nothing.
    const bool say_nothing =
        has_files_ && steps > 1 && repeated_time(stated_) &&
        (counted_ || std::ranges::count(stated_, stated_[0]) == std::ssize(stated_));
    if (!say_nothing) return stated_;
  }
  built_.has_guessed_times = steps > 1;
  if (steps > 1 && numbers_.size() == steps && !repeated_time(numbers_)) return numbers_;
  std::vector<double> positions(steps);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

BuiltSample SampleBuilder::finish(const std::vector<double>& times) && {
  StoredSample& stored = built_.stored;
  if (stored.steps.empty()) throw DataError("it has no steps");
  if (!times.empty() && times.size() != stored.steps.size()) {
    fail<DataError>("its row gives {} times for {} steps", times.size(), stored.steps.size());
  }
  const auto is_nan = [](double time) { return std::isnan(time); };
  if (std::ranges::any_of(times.empty() ? stated_ : times, is_nan)) {
    throw DataError("a step's time is not a number");
  }
  const std::vector<double> chosen = times.empty() ? choose_times() : times;
  if (const auto time = repeated_time(chosen)) {
    fail<DataError>("two of its steps have the time {}", *time);
  }

  std::vector<size_t> order(chosen.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t step) { return chosen[step]; });
  std::vector<std::vector<int32_t>> steps = std::exchange(stored.steps, {});
  for (const size_t step : order) {
    stored.times.push_back(chosen[step]);
    stored.steps.push_back(std::move(steps[step]));
  }
  return std::move(built_);
}

}  // namespace shardsmith
