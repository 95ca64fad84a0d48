#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <vector>

#include "base/thread_pool.h"
#include "pack/placed_rows.h"
#include "pack/planner.h"
#include "pack/recipe.h"
#include "pack/splits.h"
#include "pack/unpacked_files.h"

namespace shardsmith {

/// The result of one step.
struct Output {
  const InputFile* input;
  std::vector<SplitRows> splits;
  /// In order of line.
  std::vector<Reject> rejects;
  /// The share of all inputs that is done with this, or a negative number.
  double fraction;
  /// If set, the writer's thread calls it for the real result.
  std::function<Output()> in_order;
};

/// Runs chunks through a recipe on every core, and delivers the results in order:
///
///   caller        workers              dispatcher    workers          writer
///   add(chunk) -> decode, prepare   -> in order   -> run step, deal -> in order: sink(output)
///
/// Two budgets, one for chunks and one for steps, bound the memory in flight. A failure takes its
/// turn like a result, so whatever came before it is still delivered; add() and drain() rethrow it.
/// The destructor abandons the rest promptly.
class Pipeline {
 public:
  Pipeline(const Recipe& recipe, const SourceContext& context, int threads,
           std::function<void(const Output&)> sink);
  ~Pipeline();

  void add(PlannedChunk planned);

  /// Runs the action on the writer's thread, once all that was added before has been delivered.
  void then(std::function<void()> action);

  /// Waits for all that was added.
  void drain();

 private:
  struct Budget {
    int64_t most_bytes;
    int64_t most_items;
    int64_t bytes = 0;
    int64_t items = 0;
  };
  struct Job {
    int64_t bytes;
    std::function<Output()> run;
  };

  std::vector<Job> prepare(const PlannedChunk& planned) const;
  Output finish(Rows rows, const InputFile& input, bool starts_input,
                const RowSplits& splits) const;
  void add_split(Rows rows, const std::string& split, bool starts_input, Output& output) const;
  template <typename Work>
  auto start(Work work);
  void dispatch(std::future<std::vector<Job>>& jobs);
  void write(int64_t bytes, std::function<void()> action);
  void acquire(Budget& budget, int64_t bytes);
  void release(Budget& budget, int64_t bytes);
  template <typename Ready>
  void wait(std::unique_lock<std::mutex>& lock, Ready ready);
  void throw_if_stopped() const;

  const Recipe& recipe_;
  const Settings& settings_;
  Warnings& warnings_;
  mutable NamedFiles named_files_;
  std::function<void(const Output&)> sink_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Budget chunks_;
  Budget steps_;
  std::exception_ptr failure_;
  std::atomic<bool> stopped_ = false;

  // Each of these feeds those above it, so they must end from the bottom up.
  ThreadPool workers_;
  ThreadPool writer_{1};
  ThreadPool dispatcher_{1};
};

}  // namespace shardsmith
