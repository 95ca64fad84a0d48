// A view's rows are followed into their files. Those that come in order from one row group are a
// segment, and a large segment is cut into several units.

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "columns/gather.h"
#include "dataset/row_store.h"
#include "load/pool/units.h"

namespace shardsmith {
namespace {

constexpr int64_t kMostScatteredRows = 1 << 28;

int64_t scaled(int64_t value, int64_t times, int64_t over) {
  return static_cast<int64_t>(
      std::min<__int128_t>(static_cast<__int128_t>(value) * times / over, int64_t{1} << 60));
}

class Segments {
 public:
  struct Segment {
    const RowGroup* group;
    RowRange span;
    int64_t rows;
  };

  /// A number for some columns of a store, in the order in which they were first seen.
  uint32_t number_of(const RowStore& store, std::span<const int> columns) {
    if (last_ == numbers_.end() || last_->first.first != &store ||
        !std::ranges::equal(last_->first.second, columns)) {
      last_ =
          numbers_.try_emplace({&store, {columns.begin(), columns.end()}}, sources_.size()).first;
    }
    if (last_->second == sources_.size()) {
      Source source{store.row_groups({0, store.size()}, columns)};
      std::vector<int64_t> starts = {0};
      for (const RowGroup& group : source.groups) starts.push_back(group.rows.end);
      source.index = RowIndex(std::move(starts));
      source.is_seen.resize(source.groups.size());
      sources_.push_back(std::move(source));
    }
    return last_->second;
  }

  void add(uint32_t number, RowRange rows) {
    Source& source = sources_[number];
    while (rows.begin < rows.end) {
      const size_t found = source.index.find(rows.begin);
      const RowGroup* const group = &source.groups[found];
      if (all.empty() || all.back().group != group || all.back().span.end > rows.begin) {
        all.push_back({group, {rows.begin, rows.begin}, 0});
        groups_seen_ += source.is_seen[found] ? 0 : 1;
        source.is_seen[found] = true;
      }
      all.back().span.end = std::min(rows.end, group->rows.end);
      all.back().rows += all.back().span.end - rows.begin;
      rows.begin = all.back().span.end;
    }
  }

  bool are_scattered() const { return std::ssize(all) > (4 * groups_seen_) + 4; }

  std::vector<Segment> all;

 private:
  struct Source {
    std::vector<RowGroup> groups;
    RowIndex index = RowIndex();
    std::vector<bool> is_seen;
  };
  using Numbers = std::map<std::pair<const RowStore*, std::vector<int>>, uint32_t>;

  Numbers numbers_;
  Numbers::iterator last_ = numbers_.end();
  std::vector<Source> sources_;
  int64_t groups_seen_ = 0;
};

// Puts the view's rows in their files' order, and makes the segments of that. A row that comes
// again goes into a later pass, so that its copies do not meet in one unit.
std::vector<int64_t> sort_by_place(const RowStore& store, Segments& segments) {
  struct Place {
    uint32_t pass;
    uint32_t source;
    int64_t row;
    int64_t item;
  };
  std::vector<Place> places;
  places.reserve(store.size());
  const RowRange all{0, store.size()};
  store.trace({&all, 1}, all_columns(store), [&](const RowStore& own, auto columns, RowRange rows) {
    const uint32_t source = segments.number_of(own, columns);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      places.push_back({0, source, row, std::ssize(places)});
    }
  });
  const auto sort = [&] {
    uint64_t turn = 0;
    std::ranges::sort(places, [&](const Place& a, const Place& b) {
      heartbeat_at(turn++);
      return std::tie(a.pass, a.source, a.row, a.item) < std::tie(b.pass, b.source, b.row, b.item);
    });
  };
  sort();
  bool has_repeats = false;
  for (size_t i = 1; i < places.size(); ++i) {
    if (places[i].source != places[i - 1].source || places[i].row != places[i - 1].row) continue;
    places[i].pass = places[i - 1].pass + 1;
    has_repeats = true;
  }
  if (has_repeats) sort();
  segments.all.clear();
  std::vector<int64_t> items;
  items.reserve(places.size());
  for (const Place& place : places) {
    segments.add(place.source, {place.row, place.row + 1});
    items.push_back(place.item);
  }
  return items;
}

Units cut_segments(const std::vector<Segments::Segment>& segments, const Dataset& rows,
                   int64_t pool_bytes) {
  // Pages at both ends of a unit are decoded for its neighbours too.
  constexpr int64_t kLeastPages = 4;
  const auto stated = [](const RowGroup& group, int64_t count) {
    return scaled(group.bytes, count, group.rows.end - group.rows.begin);
  };
  int64_t all_stated = 0;
  for (const auto& segment : segments) {
    all_stated = std::min(all_stated + stated(*segment.group, segment.rows), int64_t{1} << 60);
  }
  // Footers do not know what a dictionary's entries expand to, and those of Arrow say nothing.
  const int64_t unstated =
      std::max<int64_t>(sampled_row_bytes(rows) - (all_stated / rows.size()), 0);
  const int64_t wanted = unit_bytes(pool_bytes, all_stated + scaled(unstated, rows.size(), 1));
  std::vector<int64_t> starts = {0};
  std::vector<int64_t> sizes;
  for (const auto& [group, span, count] : segments) {
    const int64_t bytes = stated(*group, count) + scaled(unstated, count, 1);
    int64_t cuts = bytes / wanted;
    if (group->page_bytes > 0) {
      const int64_t pages = stated(*group, span.end - span.begin) / group->page_bytes;
      // But no unit is to be larger than the pool, if there is any way to cut it.
      cuts = std::min(cuts, std::max(pages / kLeastPages, bytes / pool_bytes));
    }
    cuts = std::clamp<int64_t>(cuts, 1, count);
    for (int64_t cut = 1, first = starts.back(); cut <= cuts; ++cut) {
      starts.push_back(first + scaled(count, cut, cuts));
      sizes.push_back(bytes / cuts);
    }
  }
  return {RowIndex(std::move(starts)), std::move(sizes)};
}

Units units_of_mix(const Mixture& mixture, const arrow::Schema& schema, int64_t pool_bytes) {
  std::vector<int64_t> sizes;
  std::vector<Units> sources;
  for (const Dataset& part : mixture.parts) {
    std::vector<std::string> names = schema.field_names();
    std::erase_if(names, [&](auto& name) { return part.schema()->GetFieldIndex(name) < 0; });
    sizes.push_back(part.size());
    sources.push_back(row_units(part.select_columns(names), pool_bytes));
  }
  return mixed_units(MixPlan(std::move(sizes), mixture.options), std::move(sources));
}

}  // namespace

Units row_units(const Dataset& rows, int64_t pool_bytes) {
  if (rows.size() == 0) return {};
  const StorePtr store = rows.store();
  if (store->mixture() != nullptr)
    return units_of_mix(*store->mixture(), *rows.schema(), pool_bytes);
  Segments segments;
  const RowRange all{0, rows.size()};
  store->trace({&all, 1}, all_columns(*store),
               [&](const RowStore& own, auto columns, RowRange some) {
                 if (!segments.are_scattered())
                   return segments.add(segments.number_of(own, columns), some);
                 if (rows.size() <= kMostScatteredRows) return;
                 fail<UsageError>(
                     "pool= takes at most 2^28 rows from a view that changes their order, and this "
                     "has {}. Leave the shuffling to the loader, and sort any list of rows.",
                     rows.size());
               });
  if (!segments.are_scattered()) return cut_segments(segments.all, rows, pool_bytes);
  const auto items = std::make_shared<const std::vector<int64_t>>(sort_by_place(*store, segments));
  Units units = cut_segments(segments.all, rows, pool_bytes);
  units.listed = [items, starts = units.index.starts()](size_t unit) {
    return std::vector(items->begin() + starts[unit], items->begin() + starts[unit + 1]);
  };
  return units;
}

PageCost page_cost(const Dataset& rows) {
  constexpr int64_t kProbedRows = 8;
  const StorePtr store = rows.store();
  PageCost cost;
  for (int64_t i = 0; i < kProbedRows && rows.size() > 0; ++i) {
    const int64_t row = pick_below(rows.size(), scramble(i));
    const RowRange one{row, row + 1};
    store->trace({&one, 1}, all_columns(*store),
                 [&](const RowStore& own, auto columns, RowRange at) {
                   const RowGroup group = own.row_groups(at, columns).at(0);
                   cost.page_bytes += group.page_bytes / kProbedRows;
                   cost.item_bytes += group.bytes / (group.rows.end - group.rows.begin);
                 });
  }
  cost.item_bytes = std::max<int64_t>(cost.item_bytes / kProbedRows, 1);
  return cost;
}

int64_t sampled_row_bytes(const Dataset& rows) {
  constexpr int64_t kPlaces = 4;
  constexpr int64_t kMostRows = 512;
  const StorePtr store = rows.store();
  // The neighbours in a view may each cost a page.
  const int64_t most = rows.shard_rows().empty() ? kMostRows / 16 : kMostRows;
  std::vector<int64_t> means(kPlaces);
  parallel_for(kPlaces, 0, [&](size_t place) {
    const int64_t middle = scaled(rows.size(), (2 * place) + 1, 2 * kPlaces);
    const auto mean_of = [&](int64_t count) {
      const RowRange range{middle, std::min(middle + count, rows.size())};
      int64_t bits = 0;
      for (const Chunks& column : store->read({&range, 1}, all_columns(*store), {})) {
        for (const DataPtr& chunk : column) bits += weigh({chunk.get(), 0, chunk->length});
      }
      return std::max<int64_t>(bits / 8 / (range.end - range.begin), 1);
    };
    means[place] = mean_of(std::clamp<int64_t>((2 << 20) / mean_of(1), 1, most));
  });
  return std::max<int64_t>(std::accumulate(means.begin(), means.end(), int64_t{0}) / kPlaces, 1);
}

}  // namespace shardsmith
