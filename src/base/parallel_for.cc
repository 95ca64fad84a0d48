#include <algorithm>
#include <mutex>

#include "base/thread_pool.h"
#include "shardsmith/detail/front_end.h"

namespace shardsmith {

void parallel_for(size_t count, Threads threads, const std::function<void(size_t)>& job) {
  if (count == 1) return job(0);
  size_t done = 0;
  if (threads.kind == Threads::kWhenSlow) {
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    while (done < count && std::chrono::steady_clock::now() < patience) job(done++);
  }
  if (done == count) return;
  const int others =
      static_cast<int>(std::min<size_t>(thread_count(threads.count), count - done)) - 1;
  if (others == 0) {
    for (; done < count; heartbeat()) job(done++);
    return;
  }

  std::atomic<size_t> next = done;
  // Jobs from this one on are not wanted.
  std::atomic<size_t> end = count;
  std::mutex mutex;
  std::exception_ptr failure;
  const auto fail_at = [&](size_t i, const std::exception_ptr& cause, bool overrides) {
    const std::scoped_lock lock(mutex);
    if (i >= end && !overrides) return;
    end = i;
    failure = cause;
  };
  const auto work = [&] {
    size_t i = 0;
    const JobScope scope([&] { return i >= end; });
    try {
      for (i = next++; i < end; i = next++) {
        heartbeat();
        job(i);
      }
    } catch (...) {
      fail_at(i, std::current_exception(), false);
    }
    if (scope.interruption) fail_at(0, scope.interruption, true);
  };
  PoolWork helpers(threads.kind, [&] {
    work();
    helpers.want(0);
  });
  helpers.want(others);
  work();
  while (!helpers.finish()) {
    try {
      heartbeat();
    } catch (...) {
      fail_at(0, nullptr, true);
      throw;
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void run_in_parallel(size_t count, const std::function<void(size_t)>& job) {
  parallel_for(count, 0, job);
}

void run_with_threads(int threads, const std::function<void()>& work) {
  const ThreadBudget budget(threads);
  work();
}

}  // namespace shardsmith
