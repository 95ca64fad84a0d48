#pragma once

#include <span>
#include <vector>

#include "columns/cells.h"

namespace shardsmith {

/// The rows do not fit one array: 32-bit offsets would overflow, or so would dictionary indices, or
/// ordered dictionaries differ.
class DoesNotFit : public DataError {
 public:
  DoesNotFit() : DataError("a value is too large for a column with 32-bit offsets") {}
};

/// Copies runs of arrays of one type into a new array that has no offset and no unused data. It
/// touches only the bytes of those rows. The runs must lie within their arrays. Throws DoesNotFit,
/// or DataError for an offset that points outside its data.
DataPtr gather(const TypePtr& type, std::span<const Run> runs);

/// In bits, as for a batch. The run must have an array.
int64_t weigh(const Run& run);

/// About the bytes that gather() gives for a run of an array. Damaged offsets may count as nothing.
int64_t gathered_bytes(const Run& run);

/// As gather, into as many arrays as the rows need.
std::vector<DataPtr> gather_chunks(const TypePtr& type, std::span<const Run> runs);

/// Calls use(runs) and, wherever that throws DoesNotFit, again with each half in turn.
template <typename Use>
void in_halves(std::span<const Run> runs, const Use& use) {
  try {
    use(runs);
  } catch (const DoesNotFit&) {
    std::vector<Run> halves;
    if (runs.size() == 1) {
      const auto [array, start, count] = runs[0];
      if (count == 1) throw;
      halves = {{array, start, count / 2}, {array, start + (count / 2), count - (count / 2)}};
      runs = halves;
    }
    in_halves(runs.first(runs.size() / 2), use);
    in_halves(runs.subspan(runs.size() / 2), use);
  }
}

/// Adds a run, or lengthens the last one if the new one continues it.
inline void append_run(std::vector<Run>& runs, const Run& run) {
  if (run.length == 0) return;
  if (!runs.empty() && runs.back().array == run.array &&
      (run.array == nullptr || runs.back().start + runs.back().length == run.start)) {
    runs.back().length += run.length;
  } else {
    runs.push_back(run);
  }
}

}  // namespace shardsmith
