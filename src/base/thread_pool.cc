#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>

#include "base/crew.h"
#include "base/fail.h"
#include "shardsmith/detail/front_end.h"
#include "shardsmith/runtime.h"

namespace shardsmith {
namespace {

std::atomic<int> default_threads = 0;

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace

std::string_view version() { return SHARDSMITH_VERSION; }

void set_threads(int count) {
  if (count < 0) fail<UsageError>("the number of threads cannot be negative");
  default_threads = count;
}

int thread_count(int requested) {
  if (requested < 0) fail<UsageError>("the number of threads cannot be negative");
  const int count = requested > 0 ? requested : default_threads.load();
  return count > 0 ? count : usable_cores();
}

ThreadPool::ThreadPool(int threads) : limit_(threads) {}

ThreadPool::~ThreadPool() {
  std::deque<std::function<void()>> dropped;
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    dropped.swap(jobs_);
  }
  dropped.clear();
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::enqueue(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  if (closing_) return;
  jobs_.push_back(std::move(job));
  if (jobs_.size() > idle_ && threads_.size() < limit_) threads_.emplace_back([this] { work(); });
  wake_.notify_one();
}

void ThreadPool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    wake_.wait(lock, [this] { return closing_ || !jobs_.empty(); });
    --idle_;
    if (closing_) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
  }
}

void parallel_for(size_t count, int threads, const std::function<void(size_t)>& job) {
  std::atomic<bool> stopped = false;
  ThreadPool pool(threads);
  std::deque<std::future<void>> running;
  try {
    for (size_t next = 0; next < count || !running.empty(); running.pop_front()) {
      for (; next < count && running.size() < 8 * static_cast<size_t>(threads); ++next) {
        running.push_back(pool.submit([&job, &stopped, next] {
          const HeartbeatScope scope([&stopped] {
            if (stopped) throw Interrupted();
          });
          job(next);
        }));
      }
      wait_for_result(running.front());
    }
  } catch (...) {
    stopped = true;
    throw;
  }
}

void run_on_all_cores(size_t count, const std::function<void(size_t)>& job) {
  spread(count, thread_count(0), job);
}

void spread(size_t count, int threads, const std::function<void(size_t)>& job) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::pair<size_t, std::exception_ptr> first_failure(count, nullptr);
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) {
      try {
        job(i);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (i < first_failure.first) first_failure = {i, std::current_exception()};
      }
    }
  };
  work_with_crew(static_cast<int>(std::min<size_t>(std::max(threads, 1), count)) - 1, work);
  if (first_failure.second) std::rethrow_exception(first_failure.second);
}

void spread_when_slow(size_t count, const std::function<void(size_t)>& job) {
  const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  size_t done = 0;
  while (done < count && std::chrono::steady_clock::now() < patience) job(done++);
  if (done < count) spread(count - done, thread_count(0), [&](size_t i) { job(done + i); });
}

}  // namespace shardsmith
