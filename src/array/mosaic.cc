#include "array/mosaic.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/heartbeat.h"

namespace shardsmith {
namespace {

// Some of an axis's chosen indices, as those of a source.
struct SourceAxis {
  Selection::Axis axis;
  /// What they add to Selection::offset.
  int64_t offset = 0;
};

// Adds those of the chosen indices that `place` has. Picks all go into one part.
void add_common(const Selection::Axis& chosen, IndexRun place, IndexRun taken,
                std::vector<SourceAxis>& parts) {
  const int64_t end = chosen.count_below(place.last() + 1);
  for (int64_t k = chosen.count_below(place.start); k < end; ++k) {
    const int64_t distance = chosen.index(k) - place.start;
    if (distance % place.step != 0) continue;
    const int64_t index = taken.start + (distance / place.step * taken.step);
    if (!chosen.picks.empty()) {
      parts.resize(1);
      parts[0].axis.picks.push_back({index, chosen.to(k)});
      ++parts[0].axis.count;
      continue;
    }
    // Two even runs meet at even intervals.
    const int64_t shared = std::gcd(chosen.step, place.step);
    const int64_t count = divide_up(end - k, place.step / shared);
    SourceAxis& part =
        parts.emplace_back(SourceAxis{{.start = index, .count = count}, chosen.to(k)});
    if (count == 1) return;
    part.axis.step = chosen.step / shared * taken.step;
    part.axis.stride = place.step / shared * chosen.stride;
    return;
  }
}

void read_tile(const ArrayStore& source, const Pairing& pairing, const Selection& selection,
               char* out, int threads) {
  const size_t rank = pairing.place.size();
  std::vector<std::vector<SourceAxis>> parts(rank);
  Shape counts(rank);
  for (size_t i = 0; i < rank; ++i) {
    for (size_t run = 0; run < pairing.place[i].size(); ++run) {
      const int other = pairing.axes[i];
      add_common(selection.axes[i], pairing.place[i][run],
                 other < 0 ? IndexRun{0, 1, 1} : pairing.taken[other][run], parts[i]);
    }
    if (parts[i].empty()) return;
    // The source has no axis for these picks, which repeat one index, so each is read on its own.
    if (pairing.axes[i] < 0 && !parts[i][0].axis.picks.empty()) {
      const std::vector<SourceAxis> whole = std::exchange(parts[i], {});
      for (const Selection::Pick& pick : whole[0].axis.picks) parts[i].push_back({{}, pick.to});
    }
    counts[i] = std::ssize(parts[i]);
  }
  Shape at(rank);
  do {
    heartbeat();
    Selection theirs{.offset = selection.offset, .bytes = source.dtype.bytes};
    for (const auto& runs : pairing.taken)
      theirs.axes.push_back({.start = runs[0].start, .count = 1});
    theirs.axes.insert(theirs.axes.end(), selection.axes.begin() + std::ssize(counts),
                       selection.axes.end());
    for (size_t i = 0; i < rank; ++i) {
      theirs.offset += parts[i][at[i]].offset;
      if (pairing.axes[i] >= 0) theirs.axes[pairing.axes[i]] = parts[i][at[i]].axis;
    }
    for (const Selection::Axis& axis : theirs.axes) theirs.bytes *= axis.count;
    source.read(theirs, out, threads);
  } while (next_position(at, counts));
}

}  // namespace

void Mosaic::read(const Selection& selection, char* out, int threads) const {
  for (const Tile& tile : tiles_) read_tile(*tile.source, tile.pairing, selection, out, threads);
}

}  // namespace shardsmith
