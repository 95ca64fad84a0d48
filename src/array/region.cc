#include "array/region.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "base/fail.h"

namespace shardsmith {
namespace {

using Runs = std::vector<IndexRun>;

Shape lengths_of(const Lattice& lattice) {
  Shape lengths(lattice.size());
  for (size_t axis = 0; axis < lattice.size(); ++axis) {
    for (const IndexRun& run : lattice[axis]) lengths[axis] += run.count;
  }
  return lengths;
}

// The one lattice that the boxes fill, if there is one.
std::optional<Lattice> joined(const Region& region) {
  if (region.size() == 1) return region[0];
  Lattice all(region[0].size());
  for (size_t axis = 0; axis < all.size(); ++axis) {
    Runs runs;
    for (const Lattice& box : region) runs.push_back(box[axis][0]);
    std::ranges::sort(runs, {}, &IndexRun::start);
    for (const IndexRun& run : runs) {
      if (all[axis].empty() || run.start > all[axis].back().last() + 1) all[axis].push_back(run);
      IndexRun& open = all[axis].back();
      open.count = std::max(open.count, run.last() + 1 - open.start);
    }
  }
  return item_count({all}) == item_count(region) ? std::optional(all) : std::nullopt;
}

// Calls pair(i, run, j, run) for runs of equal counts, which are parts of the i-th and the j-th.
template <typename Pair>
void cut_alike(Runs first, Runs second, const Pair& pair) {
  for (size_t i = 0, j = 0; i < first.size() && j < second.size();) {
    const int64_t count = std::min(first[i].count, second[j].count);
    const auto take = [&](IndexRun& run, size_t& at) {
      const IndexRun taken{run.start, run.step, count};
      run.count -= count;
      if (run.count > 0) run.start += count * run.step;
      if (run.count == 0) ++at;
      return taken;
    };
    const auto [from_first, from_second] = std::pair(i, j);
    pair(from_first, take(first[i], i), from_second, take(second[j], j));
  }
}

// A region's runs along its last axis, in C order.
struct LastAxisRuns {
  /// Where each lies along the other axes.
  std::vector<Shape> places;
  Runs runs;

  LastAxisRuns(const Region& region, int64_t& allowance) {
    std::vector<std::pair<Shape, IndexRun>> rows;
    for (const Lattice& lattice : region) {
      Shape counts = lengths_of(lattice);
      counts.back() = std::ssize(lattice.back());
      spend_runs(volume(counts), allowance);
      std::vector<Shape> indices(counts.size() - 1);
      for (size_t axis = 0; axis < indices.size(); ++axis) {
        for (const IndexRun& run : lattice[axis]) {
          for (int64_t k = 0; k < run.count; ++k)
            indices[axis].push_back(run.start + (k * run.step));
        }
      }
      Shape at(counts.size());
      do {
        Shape& place = rows.emplace_back(indices.size(), lattice.back()[at.back()]).first;
        for (size_t axis = 0; axis < indices.size(); ++axis) place[axis] = indices[axis][at[axis]];
      } while (next_position(at, counts));
    }
    std::ranges::sort(rows, {}, [](auto& row) { return std::tie(row.first, row.second.start); });
    for (auto& [place, run] : rows) {
      places.push_back(std::move(place));
      runs.push_back(run);
    }
  }

  Lattice lattice(size_t row, IndexRun run) const {
    Lattice found;
    for (const int64_t index : places[row]) found.push_back({{index, 1, 1}});
    found.push_back({run});
    return found;
  }
};

std::vector<Pairing> pair_rows(const Region& place, const Region& taken, int64_t& allowance) {
  if (place[0].empty()) return {{{}, taken[0], {}}};
  const LastAxisRuns mine(place, allowance);
  const LastAxisRuns theirs(taken, allowance);
  std::vector<int> axes(place[0].size(), -1);
  axes.back() = static_cast<int>(taken[0].size()) - 1;
  std::vector<Pairing> pairings;
  cut_alike(mine.runs, theirs.runs, [&](size_t i, IndexRun one, size_t j, IndexRun two) {
    pairings.push_back({mine.lattice(i, one), theirs.lattice(j, two), axes});
  });
  return pairings;
}

// The axes of a lattice that are not paired yet. Those at either end have more than one index.
struct OpenAxes {
  Shape lengths;
  int first = 0;
  int end;

  explicit OpenAxes(const Lattice& lattice)
      : lengths(lengths_of(lattice)), end(static_cast<int>(lattice.size())) {
    trim();
  }
  void trim() {
    while (first < end && lengths[first] == 1) ++first;
    while (first < end && lengths[end - 1] == 1) --end;
  }
  Region of(const Lattice& lattice) const {
    return {Lattice(lattice.begin() + first, lattice.begin() + end)};
  }
};

// Axes of equal length at either end pair up whole. Only those between are paired row by row.
std::vector<Pairing> pair_lattices(const Lattice& place, const Lattice& taken, int64_t& allowance) {
  OpenAxes here(place);
  OpenAxes there(taken);
  Pairing whole{place, taken, std::vector<int>(place.size(), -1)};
  const auto pair = [&](int axis, int other) {
    Runs& mine = whole.place[axis] = {};
    Runs& theirs = whole.taken[other] = {};
    cut_alike(place[axis], taken[other], [&](size_t, IndexRun one, size_t, IndexRun two) {
      mine.push_back(one);
      theirs.push_back(two);
    });
    whole.axes[axis] = other;
    here.trim();
    there.trim();
  };
  while (here.first < here.end && here.lengths[here.end - 1] == there.lengths[there.end - 1])
    pair(--here.end, --there.end);
  const bool takes_all = volume(here.lengths) == volume(there.lengths);
  while (takes_all && here.first < here.end &&
         here.lengths[here.first] == there.lengths[there.first])
    pair(here.first++, there.first++);
  if (here.first == here.end) return {std::move(whole)};

  std::vector<Pairing> pairings = pair_rows(here.of(place), there.of(taken), allowance);
  for (Pairing& row : pairings) {
    std::ranges::move(row.place, whole.place.begin() + here.first);
    std::ranges::move(row.taken, whole.taken.begin() + there.first);
    whole.axes[here.end - 1] = there.end - 1;
    for (const Runs& runs : whole.place) spend_runs(std::ssize(runs), allowance);
    row = whole;
  }
  return pairings;
}

}  // namespace

Lattice whole_lattice(const Shape& shape) {
  Lattice lattice;
  for (const int64_t extent : shape) lattice.push_back({{0, 1, extent}});
  return lattice;
}

int64_t item_count(const Region& region) {
  int64_t total = 0;
  for (const Lattice& lattice : region) total = volume({}, total + volume(lengths_of(lattice)));
  return total;
}

void spend_runs(int64_t count, int64_t& allowance) {
  allowance -= count;
  if (allowance < 0)
    fail<DataError>("it takes its values in more than {} separate runs", kMostPairedRuns);
}

std::vector<Pairing> pair_up(const Region& place, const Region& taken, int64_t& allowance) {
  const std::optional<Lattice> here = joined(place);
  const std::optional<Lattice> there = joined(taken);
  return here && there ? pair_lattices(*here, *there, allowance)
                       : pair_rows(place, taken, allowance);
}

}  // namespace shardsmith
