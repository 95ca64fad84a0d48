#include "base/crew.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace shardsmith {
namespace {

constexpr std::chrono::milliseconds kPatience{100};

// Waking a sleeping thread takes tens of microseconds, so a wait that may be short is spun first.
template <typename Ready>
void spin_until(const Ready& ready) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  while (!ready() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

class Crew {
 public:
  void run(int others, const std::function<void()>& work) {
    Call call{work};
    std::unique_lock lock(mutex_);
    wanted_.insert(wanted_.end(), others, &call);
    const int missing = std::min(others, static_cast<int>(wanted_.size()) - idle_);
    try {
      for (int i = 0; i < missing; ++i, ++idle_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      std::erase(wanted_, &call);  // This thread can do it all.
    }
    lock.unlock();
    for (int i = 0; i < others; ++i) called_.notify_one();
    work();
    lock.lock();
    std::erase(wanted_, &call);
    lock.unlock();
    spin_until([&] { return call.working == 0; });
    lock.lock();
    done_.wait(lock, [&] { return call.working == 0; });
  }

 private:
  struct Call {
    const std::function<void()>& work;
    std::atomic<int> working = 0;
  };

  void serve() {
    std::unique_lock lock(mutex_);
    while (called_.wait_for(lock, kPatience, [this] { return !wanted_.empty(); })) {
      Call& call = *wanted_.back();
      wanted_.pop_back();
      ++call.working;
      --idle_;
      lock.unlock();
      call.work();
      lock.lock();
      ++idle_;
      --call.working;
      done_.notify_all();
    }
    --idle_;
  }

  std::mutex mutex_;
  std::condition_variable called_;
  std::condition_variable done_;
  /// A call is here once for each thread that it still wants.
  std::vector<Call*> wanted_;
  int idle_ = 0;
};

// Never destroyed: its threads may outlast main, and after a fork its lock may be held for ever.
Crew* crew = nullptr;

}  // namespace

void work_with_crew(int others, const std::function<void()>& work) {
  if (others <= 0) return work();
  [[maybe_unused]] static const bool started = [] {
    const auto start = [] { crew = new Crew(); };
    start();
    return pthread_atfork(nullptr, nullptr, start) == 0;
  }();
  crew->run(others, work);
}

}  // namespace shardsmith
