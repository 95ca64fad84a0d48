#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/heartbeat.h"

namespace shardsmith {

/// `requested` if it is positive, else what set_threads said, else the number of usable cores.
int thread_count(int requested);

/// Threads that start jobs in the order given. A pool lasts for one operation, so none has to
/// survive fork. Its destructor drops the jobs that have not started and waits for the others.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// The job, and all that it captured, is destroyed as soon as it has run.
  template <typename Job>
  auto submit(Job job) {
    using Result = decltype(job());
    auto task = std::make_shared<std::packaged_task<Result()>>(
        [held = std::make_unique<Job>(std::move(job))]() mutable {
          return (*std::exchange(held, nullptr))();
        });
    auto future = task->get_future();
    enqueue([task] { (*task)(); });
    return future;
  }

 private:
  void enqueue(std::function<void()> job);
  void work();

  size_t limit_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  size_t idle_ = 0;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

/// future.get(), keeping this thread's heartbeat going meanwhile.
template <typename T>
T wait_for_result(std::future<T>& future) {
  do {
    heartbeat();
  } while (future.wait_for(kHeartbeatInterval) != std::future_status::ready);
  return future.get();
}

/// Calls job(0) to job(count - 1) on a pool, and rethrows the failure with the lowest index. After
/// a failure or an interruption, the running jobs are stopped at their next heartbeat.
void parallel_for(size_t count, int threads, const std::function<void(size_t)>& job);

/// The same for work of microseconds to seconds that nobody interrupts. The caller takes part, so
/// one thread or none starts nothing.
void spread(size_t count, int threads, const std::function<void(size_t)>& job);

/// For jobs that are usually instant: other threads join only once some time has passed.
void spread_when_slow(size_t count, const std::function<void(size_t)>& job);

}  // namespace shardsmith
