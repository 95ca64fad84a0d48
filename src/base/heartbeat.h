#pragma once

#include <chrono>
#include <functional>

namespace shardsmith {

constexpr std::chrono::milliseconds kHeartbeatInterval{50};

/// Long loops and waits call this, so that the thread's innermost HeartbeatScope can draw progress
/// or stop the operation by throwing. It is cheap, and does nothing without a scope.
void heartbeat();

/// Has `listener` called from this thread's heartbeats, at most once an interval. It must end on
/// the thread that made it, before any scope that was made earlier.
class HeartbeatScope {
 public:
  explicit HeartbeatScope(std::function<void()> listener);
  HeartbeatScope(const HeartbeatScope&) = delete;
  HeartbeatScope& operator=(const HeartbeatScope&) = delete;
  ~HeartbeatScope();

 private:
  friend void heartbeat();

  std::function<void()> listener_;
  std::chrono::steady_clock::time_point due_;
  HeartbeatScope* outer_;
};

}  // namespace shardsmith
