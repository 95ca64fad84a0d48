#include "base/heartbeat.h"
#include "shardsmith/runtime.h"

#include <utility>

#include "shardsmith/detail/front_end.h"

namespace shardsmith {
namespace {

thread_local HeartbeatScope* innermost = nullptr;

}  // namespace

HeartbeatScope::HeartbeatScope(std::function<void()> listener)
    : listener_(std::move(listener)), outer_(std::exchange(innermost, this)) {}

HeartbeatScope::~HeartbeatScope() { innermost = outer_; }

void heartbeat() {
  if (innermost == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < innermost->due_) return;
  innermost->due_ = now + kHeartbeatInterval;
  innermost->listener_();
}

void run_with_checks(const std::function<void()>& work, const ProgressCallback& check) {
  const HeartbeatScope scope([&] { check({}); });
  work();
}

}  // namespace shardsmith
