// The one pool of the process. Its threads start when they are wanted and end after a moment
// without work, and a forked child starts its own. Use it through parallel_for and OrderedQueue.
// Both do the work on the calling thread if no other can be had, so neither waits for a thread.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "base/heartbeat.h"

namespace shardsmith {

/// `requested` if it is positive, else that of this thread's ThreadBudget, else what set_threads
/// said, else the number of usable cores.
int thread_count(int requested);

/// How many threads some jobs may run on.
struct Threads {
  enum Kind : uint8_t {
    kComputing,
    /// Jobs that are usually instant: other threads join only once some time has passed.
    kWhenSlow,
    /// Jobs that mostly wait for a disk or a server. They count against a limit of the process, and
    /// against no ThreadBudget.
    kBlockingIo,
  };

  /// Zero is as for thread_count.
  Threads(int most = 0, Kind of_kind = kComputing) : count(most), kind(of_kind) {}

  int count;
  Kind kind;
};

/// While this exists, at most `threads` threads compute at once for the work that this thread
/// starts, itself included, however deeply that work nests and whatever code it passes through.
/// Within another budget, that one holds instead. It must end on the thread that made it.
///
/// If neither `threads` nor set_threads names a number, it allows about two for each core, since a
/// thread that waits for a page leaves its core idle.
class ThreadBudget {
 public:
  struct Slots;

  explicit ThreadBudget(int threads);
  ThreadBudget(const ThreadBudget&) = delete;
  ThreadBudget& operator=(const ThreadBudget&) = delete;
  ~ThreadBudget();

  static bool allows_one_thread();

  /// Lets another thread have this one's place in its budget, while this one waits.
  class Loan {
   public:
    Loan();
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

   private:
    Slots* slots_;
  };

 private:
  bool is_outermost_;
};

/// Has threads of the pool call `work`, which must not throw, under the budget of the thread that
/// made this. The destructor waits for the calls that have begun.
class PoolWork {
 public:
  PoolWork(Threads::Kind kind, std::function<void()> work);
  PoolWork(const PoolWork&) = delete;
  PoolWork& operator=(const PoolWork&) = delete;
  ~PoolWork();

  /// From now on `work` is called again and again, on this many threads or as many as can be had.
  void want(int threads);
  bool has_threads() const { return threads_ > 0; }
  /// Wants no more, and returns whether all calls have ended within a heartbeat's interval.
  bool finish();

 private:
  friend struct ThreadPool;

  std::function<void()> work_;
  std::shared_ptr<ThreadBudget::Slots> budget_;
  /// What its threads count against. Null for no limit.
  ThreadBudget::Slots* slots_;
  int wanted_ = 0;
  std::atomic<int> threads_ = 0;
};

/// Starts a task that must not throw and that nobody waits for, outside every limit. If no thread
/// can be started, it runs the task on this one.
void start_or_run(std::function<void()> task);

/// Calls job(0) to job(count - 1), on this thread and others, and rethrows the failure with the
/// lowest index. Jobs after a failure, and all if a heartbeat of this thread throws, are stopped at
/// their next heartbeat.
void parallel_for(size_t count, Threads threads, const std::function<void(size_t)>& job);

}  // namespace shardsmith
