#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>

namespace shardsmith {

constexpr std::chrono::milliseconds kHeartbeatInterval{50};

/// Long loops and waits call this, so that the thread's innermost HeartbeatScope can draw progress
/// or stop the operation by throwing. It is cheap, and does nothing without a scope.
void heartbeat();

/// For a loop whose turns take nanoseconds.
inline void heartbeat_at(uint64_t turn) {
  if (turn % 4096 == 4095) heartbeat();
}

/// Has `listener` called from this thread's heartbeats, at most once an interval. It must end on
/// the thread that made it, before any scope that was made earlier.
class HeartbeatScope {
 public:
  explicit HeartbeatScope(std::function<void()> listener,
                          std::chrono::milliseconds interval = kHeartbeatInterval);
  HeartbeatScope(const HeartbeatScope&) = delete;
  HeartbeatScope& operator=(const HeartbeatScope&) = delete;
  ~HeartbeatScope();

  void beat();
  HeartbeatScope* outer() const { return outer_; }

 private:
  std::function<void()> listener_;
  std::chrono::milliseconds interval_;
  std::chrono::steady_clock::time_point due_;
  HeartbeatScope* outer_;
};

/// Around a job: its heartbeats throw Interrupted once it is abandoned, or once the outer scope has
/// thrown. What that threw is kept apart, so that nothing takes it for a failure of the job.
struct JobScope {
  explicit JobScope(std::function<bool()> is_abandoned);

  std::exception_ptr interruption;
  HeartbeatScope scope;
};

}  // namespace shardsmith
