#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>

#include "base/thread_pool.h"

namespace shardsmith {

/// Runs jobs on the pool, and then what each returns, its delivery, one at a time and in the order
/// in which the jobs came. A failure takes its turn like a delivery, and stops the queue: from then
/// on its methods rethrow it. One thread at a time may use it, with heartbeats while it waits.
class OrderedQueue {
 public:
  using Delivery = std::function<void()>;
  using Job = std::function<Delivery()>;

  struct Options {
    /// For the jobs. A delivery may take one more.
    Threads threads = 1;
    /// Of what has been pushed and not yet delivered. An empty queue has room for any one job.
    int64_t most_jobs = INT64_MAX;
    int64_t most_bytes = INT64_MAX;
    /// Deliveries then run only within push, wait_until and drain, on the thread that calls those.
    bool delivers_to_caller = false;
  };

  explicit OrderedQueue(const Options& options);
  /// Stops, and waits for what is running.
  ~OrderedQueue() { stop(); }

  /// Waits for room. A job and a delivery are each destroyed as soon as they have run.
  void push(int64_t bytes, Job job) { add({bytes, std::move(job)}); }
  /// A delivery that needs no job.
  void then(Delivery delivery) { add({.delivery = std::move(delivery), .is_ready = true}); }

  /// For the jobs that start from now on.
  void set_threads(int count);

  /// Waits until no more than this many are undelivered.
  void wait_until(int64_t left);
  void drain() { wait_until(0); }
  int64_t size() const;

  /// Starts nothing more, and ends what is running at its next heartbeat. Any thread may call it.
  void stop();

 private:
  struct Entry {
    int64_t bytes = 0;
    Job job;
    Delivery delivery;
    bool is_ready = false;
  };
  using Lock = std::unique_lock<std::mutex>;

  void add(Entry entry);
  void wait(const std::function<bool()>& is_over);
  void help();
  void run(Lock& lock, bool delivers);
  int startable() const;
  bool is_deliverable() const;
  void ask_for_threads();

  Options options_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  std::deque<Entry*> unstarted_;
  int64_t bytes_ = 0;
  int running_jobs_ = 0;
  int busy_helpers_ = 0;
  int wanted_helpers_ = 0;
  bool is_delivering_ = false;
  std::exception_ptr failure_;
  std::atomic<bool> is_stopped_ = false;
  // Last, so that its threads have left before the rest is destroyed.
  PoolWork helpers_;
};

}  // namespace shardsmith
