#include "load/pool/units.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "base/shape.h"
#include "base/thread_pool.h"
#include "shardsmith/error.h"

namespace shardsmith {

std::vector<int64_t> Units::items_of(size_t unit) const {
  if (listed) return listed(unit);
  std::vector<int64_t> items(index.start(unit + 1) - index.start(unit));
  std::iota(items.begin(), items.end(), index.start(unit));
  return items;
}

int64_t Units::usual_bytes() const {
  __int128_t total = 0;
  for (size_t unit = 0; unit < bytes.size(); ++unit) {
    total += static_cast<__int128_t>(bytes[unit]) * (index.start(unit + 1) - index.start(unit));
  }
  return std::max<int64_t>(static_cast<int64_t>(total / std::max<int64_t>(index.rows(), 1)), 1);
}

int64_t unit_bytes(int64_t pool_bytes, int64_t all_bytes) {
  constexpr int64_t kUnitsInPool = 256;
  constexpr int64_t kMostCutUnits = 1 << 24;
  return std::max(
      {std::min(pool_bytes, all_bytes) / kUnitsInPool, all_bytes / kMostCutUnits, int64_t{1}});
}

Units even_units(int64_t items, int64_t item_bytes, int64_t bytes) {
  const int64_t each = std::max({bytes / item_bytes, items >> 24, int64_t{1}});
  std::vector<int64_t> starts = {0};
  while (starts.back() < items)
    starts.push_back(starts.back() + std::min(each, items - starts.back()));
  std::vector<int64_t> sizes(starts.size() - 1, each * item_bytes);
  return {RowIndex(std::move(starts)), std::move(sizes)};
}

Units mixed_units(const MixPlan& plan, std::vector<Units> sources) {
  constexpr int64_t kMostMixedUnits = 1 << 26;
  struct Pass {
    size_t source;
    int64_t pass;
    size_t unit;
  };
  struct Mixed {
    MixPlan plan;
    std::vector<Units> sources;
    std::vector<Pass> units;

    std::vector<int64_t> items_of(const Pass& unit) const {
      std::vector<int64_t> items = sources[unit.source].items_of(unit.unit);
      for (int64_t& item : items) item = plan.position_of({unit.source, item}, unit.pass);
      std::erase(items, -1);
      return items;
    }
  };
  const auto mixed = std::make_shared<Mixed>(Mixed{plan, std::move(sources)});
  Units result;
  std::vector<int64_t> starts = {0};
  for (size_t source = 0; source < mixed->sources.size(); ++source) {
    const Units& own = mixed->sources[source];
    const int64_t draws = plan.draws_of(source);
    if (draws == 0) continue;
    result.are_scattered = result.are_scattered || own.are_scattered;
    const int64_t passes = divide_up(draws, own.index.rows());
    if (passes > (kMostMixedUnits - std::ssize(starts)) / std::ssize(own.bytes)) {
      throw UsageError(
          "the mix repeats its sources too often for pool=. Give it a shorter length.");
    }
    for (int64_t pass = 0; pass < passes; ++pass, heartbeat()) {
      const auto whole = [&](size_t unit) {
        return own.index.start(unit + 1) - own.index.start(unit);
      };
      const bool is_whole = pass < draws / own.index.rows();
      std::vector<int64_t> counts(own.bytes.size());
      parallel_for(counts.size(), is_whole ? 1 : 0, [&](size_t unit) {
        counts[unit] = is_whole ? whole(unit) : std::ssize(mixed->items_of({source, pass, unit}));
      });
      for (size_t unit = 0; unit < counts.size(); ++unit) {
        if (counts[unit] == 0) continue;
        mixed->units.push_back({source, pass, unit});
        starts.push_back(starts.back() + counts[unit]);
        result.bytes.push_back(own.bytes[unit] / whole(unit) * counts[unit]);
      }
    }
  }
  result.index = RowIndex(std::move(starts));
  result.listed = [mixed](size_t unit) { return mixed->items_of(mixed->units[unit]); };
  return result;
}

}  // namespace shardsmith
