#include "base/heartbeat.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <utility>

#include "shardsmith/detail/front_end.h"
#include "shardsmith/error.h"

namespace shardsmith {
namespace {

thread_local HeartbeatScope* innermost = nullptr;

std::atomic<bool> is_halted = false;
std::atomic<int> threads_in_scopes = 0;
[[maybe_unused]] const int kScopesAreRecounted =
    pthread_atfork(nullptr, nullptr, [] { threads_in_scopes = innermost != nullptr ? 1 : 0; });

}  // namespace

HeartbeatScope::HeartbeatScope(std::function<void()> listener, std::chrono::milliseconds interval)
    : listener_(std::move(listener)), interval_(interval), outer_(std::exchange(innermost, this)) {
  if (outer_ == nullptr) ++threads_in_scopes;
  if (is_halted) halt_this_thread();
}

HeartbeatScope::~HeartbeatScope() {
  innermost = outer_;
  if (outer_ == nullptr) --threads_in_scopes;
}

void HeartbeatScope::beat() {
  if (is_halted) halt_this_thread();
  const auto now = std::chrono::steady_clock::now();
  if (now < due_) return;
  due_ = now + interval_;
  listener_();
}

void heartbeat() {
  if (innermost != nullptr) innermost->beat();
}

JobScope::JobScope(std::function<bool()> is_abandoned)
    : scope(
          [this, is_abandoned = std::move(is_abandoned)] {
            try {
              if (scope.outer() != nullptr && !interruption) scope.outer()->beat();
            } catch (...) {
              interruption = std::current_exception();
            }
            if (interruption || is_abandoned()) throw Interrupted();
          },
          {}) {}

void run_with_checks(const std::function<void()>& work, const ProgressCallback& check) {
  // A check may cost more than a short call does, so the first heartbeat only starts the clock.
  const HeartbeatScope scope([&check, is_first = true]() mutable {
    if (!std::exchange(is_first, false)) check({});
  });
  work();
}

void halt_this_thread() {
  if (innermost != nullptr) --threads_in_scopes;
  while (true) pause();
}

void halt_threads() {
  is_halted = true;
  for (int waited = 0; threads_in_scopes > 0 && waited < 1000; ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace shardsmith
