#include "base/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <ranges>
#include <thread>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "shardsmith/runtime.h"

namespace shardsmith {

// The pool's mutex guards the last two.
struct ThreadBudget::Slots {
  int threads;
  int limit;
  int busy = 0;
  /// Threads that want back the place that they lent. They come before new work.
  int returning = 0;
};

namespace {

constexpr int kMostBlockedThreads = 256;
constexpr std::chrono::milliseconds kIdleTime{100};

std::atomic<int> default_threads = 0;

thread_local std::shared_ptr<ThreadBudget::Slots> own_budget;
// Null on a thread that does blocking I/O, which passes its budget on but has no place in it.
thread_local ThreadBudget::Slots* own_place = nullptr;

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace

struct ThreadPool {
  // Never destroyed: its threads may outlast main, and after a fork its lock may be held for ever.
  static ThreadPool*& current() {
    static ThreadPool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { current() = new ThreadPool; });
      return new ThreadPool;
    }();
    return pool;
  }

  // Sees to it that a thread will come for one more entry of `granted` or `detached`.
  bool find_thread() {
    if (granted.size() + detached.size() < idle) return true;
    try {
      std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      return false;
    }
    ++idle;
    return true;
  }

  // Returns how many threads it gave out. The newest work comes first, since older work waits for
  // it.
  int grant() {
    int count = 0;
    for (PoolWork* const work : std::views::reverse(wanting)) {
      ThreadBudget::Slots* const slots = work->slots_;
      while (work->threads_ < work->wanted_ &&
             (slots == nullptr || slots->busy + slots->returning < slots->limit)) {
        if (!find_thread()) return count;
        granted.push_back(work);
        ++work->threads_;
        if (slots != nullptr) ++slots->busy;
        ++count;
      }
    }
    return count;
  }

  void grant_and_unlock(std::unique_lock<std::mutex>& lock) {
    const int count = grant();
    lock.unlock();
    for (int i = 0; i < count; ++i) called.notify_one();
  }

  void take_back(PoolWork& work) {
    if (work.slots_ != nullptr) --work.slots_->busy;
    --work.threads_;
    ended.notify_all();
  }

  void serve() {
    std::unique_lock lock(mutex);
    while (called.wait_for(lock, kIdleTime, [&] { return granted.size() + detached.size() > 0; })) {
      --idle;
      PoolWork* const work = detached.empty() ? granted.front() : nullptr;
      std::function<void()> task = work == nullptr ? std::move(detached.front()) : nullptr;
      work == nullptr ? detached.pop_front() : granted.pop_front();
      lock.unlock();
      if (work != nullptr) {
        own_budget = work->budget_;
        own_place = work->slots_ == own_budget.get() ? work->slots_ : nullptr;
        work->work_();
        own_budget = nullptr;
        own_place = nullptr;
      } else {
        std::exchange(task, nullptr)();
      }
      lock.lock();
      ++idle;
      if (work != nullptr) take_back(*work);
      // This thread takes one of them.
      for (int others = grant() - 1; others > 0; --others) called.notify_one();
    }
    --idle;
  }

  std::mutex mutex;
  std::condition_variable called;
  std::condition_variable ended;
  std::vector<PoolWork*> wanting;
  /// Work is here once for each thread that is on its way to it.
  std::deque<PoolWork*> granted;
  std::deque<std::function<void()>> detached;
  size_t idle = 0;
  ThreadBudget::Slots blocked{0, kMostBlockedThreads};
};

std::string_view version() { return SHARDSMITH_VERSION; }

void set_threads(int count) {
  if (count < 0) fail<UsageError>("the number of threads cannot be negative");
  default_threads = count;
}

int thread_count(int requested) {
  if (requested < 0) fail<UsageError>("the number of threads cannot be negative");
  if (requested > 0) return requested;
  const int count = own_budget ? own_budget->threads : default_threads.load();
  return count > 0 ? count : usable_cores();
}

ThreadBudget::ThreadBudget(int threads) : is_outermost_(!own_budget) {
  if (!is_outermost_) return;
  const int count = thread_count(threads);
  const bool is_named = threads > 0 || default_threads > 0;
  own_budget = std::make_shared<Slots>(Slots{count, is_named ? count : (2 * count) + 1, 1});
  own_place = own_budget.get();
}

ThreadBudget::~ThreadBudget() {
  if (!is_outermost_) return;
  // An OrderedQueue may go on under the budget.
  if (own_budget.use_count() > 1) {
    ThreadPool& pool = *ThreadPool::current();
    std::unique_lock lock(pool.mutex);
    --own_budget->busy;
    pool.grant_and_unlock(lock);
  }
  own_budget = nullptr;
  own_place = nullptr;
}

bool ThreadBudget::allows_one_thread() { return own_budget && own_budget->limit == 1; }

ThreadBudget::Loan::Loan() : slots_(std::exchange(own_place, nullptr)) {
  if (slots_ == nullptr) return;
  ThreadPool& pool = *ThreadPool::current();
  std::unique_lock lock(pool.mutex);
  --slots_->busy;
  pool.ended.notify_all();
  pool.grant_and_unlock(lock);
}

ThreadBudget::Loan::~Loan() {
  if (slots_ == nullptr) return;
  ThreadPool& pool = *ThreadPool::current();
  std::unique_lock lock(pool.mutex);
  // The borrower may be waiting for a lock that this thread holds, so the wait has an end.
  const std::chrono::seconds patience(std::uncaught_exceptions() > 0 ? 0 : 1);
  ++slots_->returning;
  pool.ended.wait_for(lock, patience, [this] { return slots_->busy < slots_->limit; });
  --slots_->returning;
  ++slots_->busy;
  own_place = slots_;
}

PoolWork::PoolWork(Threads::Kind kind, std::function<void()> work)
    : work_(std::move(work)),
      budget_(own_budget),
      slots_(kind == Threads::kBlockingIo ? &ThreadPool::current()->blocked : budget_.get()) {}

PoolWork::~PoolWork() {
  while (!finish()) continue;
}

void PoolWork::want(int threads) {
  ThreadPool& pool = *ThreadPool::current();
  std::unique_lock lock(pool.mutex);
  if (std::exchange(wanted_, threads) == 0 && threads > 0) pool.wanting.push_back(this);
  if (threads == 0) {
    std::erase(pool.wanting, this);
    for (size_t late = std::erase(pool.granted, this); late > 0; --late) pool.take_back(*this);
  }
  pool.grant_and_unlock(lock);
}

bool PoolWork::finish() {
  want(0);
  // Waking a sleeping thread takes tens of microseconds, so a wait that may be short is spun first.
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  while (has_threads() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
  if (!has_threads()) return true;
  ThreadPool& pool = *ThreadPool::current();
  std::unique_lock lock(pool.mutex);
  return pool.ended.wait_for(lock, kHeartbeatInterval, [this] { return !has_threads(); });
}

void start_or_run(std::function<void()> task) {
  ThreadPool& pool = *ThreadPool::current();
  std::unique_lock lock(pool.mutex);
  if (!pool.find_thread()) {
    lock.unlock();
    return task();
  }
  pool.detached.push_back(std::move(task));
  pool.called.notify_one();
}

}  // namespace shardsmith
