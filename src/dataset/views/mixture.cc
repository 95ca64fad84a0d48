#include "dataset/views/mixture.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "base/hash.h"
#include "dataset/views/phases.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

class MixedStore : public ForwardingStore {
 public:
  MixedStore(StorePtr rows, Mixture mixture)
      : ForwardingStore(std::move(rows)), mixture_(std::move(mixture)) {
    stack_on(source(), 1);
  }

  bool has_mixture() const override { return true; }
  bool has_phases() const override { return mixture_.has_phases(); }
  const Mixture* mixture() const override { return &mixture_; }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    return source().read(ranges, columns, context);
  }

 private:
  Mixture mixture_;
};

}  // namespace

std::vector<int64_t> Mixture::sizes() const {
  std::vector<int64_t> sizes(parts.size());
  std::ranges::transform(parts, sizes.begin(), &Dataset::size);
  return sizes;
}

MixPlan::MixPlan(std::vector<int64_t> sizes, const MixOptions& options) : sizes_(std::move(sizes)) {
  std::vector<double> weights = options.weights;
  if (weights.empty()) weights.assign(sizes_.begin(), sizes_.end());
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (weights.size() != sizes_.size() || !std::isfinite(total) || total <= 0 ||
      std::ranges::min(weights) < 0 || options.length.value_or(0) < 0) {
    fail<UsageError>(
        "a mix of {} datasets needs as many weights, not all zero, and neither they nor its length "
        "may be negative",
        sizes_.size());
  }
  // The draws that each unit of weight must get for no source to be cut short.
  double rate = 0;
  for (size_t i = 0; i < sizes_.size(); ++i) {
    if (weights[i] == 0) continue;
    if (sizes_[i] == 0) fail<UsageError>("dataset {} of the mix has a weight, but is empty", i);
    rate = std::max(rate, static_cast<double>(sizes_[i]) / weights[i]);
  }
  if (!options.length && !(rate * total < 4e18)) throw UsageError("the mix would be too long");

  double weight_so_far = 0;
  for (size_t i = 0; i < sizes_.size(); ++i) {
    weight_so_far += weights[i];
    if (!options.length) {
      const int64_t draws = std::llround(rate * weights[i]);
      ends_.push_back(ends_.back() + (weights[i] > 0 ? std::max(draws, sizes_[i]) : 0));
    } else if (weight_so_far == total) {
      ends_.push_back(*options.length);
    } else {
      const double share = weight_so_far / total;
      ends_.push_back(std::llround(share * static_cast<double>(*options.length)));
    }
    partial_.emplace_back(sizes_[i], derive_seed(options.seed, i));
  }
}

std::vector<double> MixPlan::repeats() const {
  std::vector<double> result(sizes_.size());
  for (size_t i = 0; i < sizes_.size(); ++i) {
    result[i] = static_cast<double>(ends_[i + 1] - ends_[i]) /
                static_cast<double>(std::max<int64_t>(sizes_[i], 1));
  }
  return result;
}

MixPlan::Draw MixPlan::operator()(int64_t position) const {
  // The sources are halved again and again. Each half gets its share of every prefix.
  size_t first = 0;
  for (size_t last = sizes_.size(); last - first > 1;) {
    const size_t middle = (first + last) / 2;
    const auto later_among = [&](int64_t count) {
      return static_cast<int64_t>(static_cast<__int128_t>(count) * (ends_[last] - ends_[middle]) /
                                  (ends_[last] - ends_[first]));
    };
    const int64_t later = later_among(position);
    const bool is_later = later_among(position + 1) > later;
    position = is_later ? later : position - later;
    (is_later ? first : last) = middle;
  }
  const int64_t size = sizes_[first];
  const bool is_whole_pass = position / size < (ends_[first + 1] - ends_[first]) / size;
  return {first, is_whole_pass ? position % size : partial_[first](position % size)};
}

int64_t MixPlan::position_of(Draw draw, int64_t pass) const {
  const int64_t size = sizes_[draw.source];
  const bool is_whole_pass = pass < draws_of(draw.source) / size;
  const int64_t place =
      (pass * size) + (is_whole_pass ? draw.item : partial_[draw.source].position_of(draw.item));
  return place < draws_of(draw.source) ? position_among(0, sizes_.size(), draw.source, place) : -1;
}

// Undoes the halving, from the source upwards.
int64_t MixPlan::position_among(size_t first, size_t last, size_t source, int64_t place) const {
  if (last - first == 1) return place;
  const size_t middle = (first + last) / 2;
  const __int128_t all = ends_[last] - ends_[first];
  if (source < middle) {
    return static_cast<int64_t>(position_among(first, middle, source, place) * all /
                                (ends_[middle] - ends_[first]));
  }
  return static_cast<int64_t>((((position_among(middle, last, source, place) + 1) * all) - 1) /
                              (ends_[last] - ends_[middle]));
}

Dataset mix(const std::vector<Dataset>& parts, const MixOptions& options) {
  if (parts.empty()) throw UsageError("there is no dataset to mix");
  const Dataset all = concat(parts);
  if (all.store()->has_phases()) {
    throw UsageError("a mix with phases cannot be a source of another. Give its sources instead.");
  }
  Mixture mixture{parts, options};
  std::vector<int64_t> starts = mixture.sizes();
  int64_t size = 0;
  std::string name;
  if (mixture.has_phases()) {
    const auto plan = std::make_shared<const PhasePlan>(starts, options);
    size = plan->size();
    mixture.draw = [plan, sizes = starts](int64_t row) {
      const auto [source, count] = (*plan)(row);
      return MixPlan::Draw{source, count % sizes[source]};
    };
    Hasher schedule;
    for (const size_t source : plan->add_past(schedule, size)) schedule.add_number(source);
    name = "phases " + schedule.hex();
  } else {
    const MixPlan plan(starts, options);
    size = plan.size();
    mixture.draw = plan;
    name = fmt::format("mix {} {} {}", checksum(bytes_of(std::span(options.weights))),
                       options.length.value_or(-1), options.seed);
  }
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), int64_t{0});
  const auto row_of = [draw = mixture.draw, starts](int64_t row) {
    const auto [source, item] = draw(row);
    return starts[source] + item;
  };
  return Dataset(std::make_shared<MixedStore>(
      mapped_store(all.store(), size, row_of, [name] { return name; }), std::move(mixture)));
}

std::vector<double> Dataset::repeats() const {
  const Mixture* const mixture = store_->mixture();
  if (mixture == nullptr) return {};
  return mixture->has_phases() ? PhasePlan(mixture->sizes(), mixture->options).repeats()
                               : MixPlan(mixture->sizes(), mixture->options).repeats();
}

}  // namespace shardsmith
