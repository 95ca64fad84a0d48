#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/ordered_queue.h"
#include "pack/placed_rows.h"
#include "pack/planner.h"
#include "pack/recipe.h"
#include "pack/unpacked_files.h"

namespace shardsmith {

/// The result of one step.
struct Output {
  const InputFile* input;
  /// Each with the name of its split.
  std::vector<Rows> splits;
  /// In order of line.
  std::vector<Reject> rejects;
  /// The share of all inputs that is done with this, or a negative number.
  double fraction;
  /// If set, it is called in its turn for the real result.
  std::function<Output()> in_order;
  Tallies tallies;
};

/// Runs chunks through a recipe on every core, and delivers the results in order:
///
///   caller        in parallel        in order    in parallel       in order
///   add(chunk) -> decode, prepare -> dispatch -> run step, deal -> sink(output)
///
/// Two queues, one of chunks and one of steps, bound the memory in flight. A failure takes its turn
/// like a result, so whatever came before it is still delivered; add() and drain() rethrow it. The
/// destructor abandons the rest promptly.
class Pipeline {
 public:
  Pipeline(const Recipe& recipe, const SourceContext& context, int threads,
           std::function<void(const Output&)> sink);
  ~Pipeline();

  void add(PlannedChunk planned);

  /// Runs the action in the sink's place, once all that was added before has been delivered.
  void then(std::function<void()> action);

  /// Waits for all that was added.
  void drain();

 private:
  struct Job {
    int64_t bytes;
    std::function<Output()> run;
  };

  std::vector<Job> prepare(const PlannedChunk& planned) const;
  Output finish(Rows rows, const InputFile& input, bool starts_input,
                const RowSplits& splits) const;
  void add_split(Rows rows, bool starts_input, Output& output) const;
  void dispatch(std::vector<Job>& jobs);

  const Recipe& recipe_;
  const Settings& settings_;
  Warnings& warnings_;
  mutable NamedFiles named_files_;
  std::function<void(const Output&)> sink_;

  // Chunks feed steps, so they must end first.
  OrderedQueue steps_;
  OrderedQueue chunks_;
};

}  // namespace shardsmith
