#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/heartbeat.h"
#include "shardsmith/runtime.h"

namespace shardsmith {

/// Counters that any thread may advance. The thread that makes the meter reports them on its
/// heartbeats: to the callback, and as a bar if standard error is a terminal.
class ProgressMeter {
 public:
  ProgressMeter(bool quiet, ProgressCallback callback);
  /// For a meter that outlives a call, and may change threads. It reports only during listen().
  struct Idle {};
  ProgressMeter(Idle /*idle*/, bool quiet, ProgressCallback callback);
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;
  ~ProgressMeter();

  [[nodiscard]] HeartbeatScope listen();
  double seconds() const;
  void show(const Progress& now) const;

  std::atomic<int64_t> rows = 0;
  std::atomic<int64_t> rejected = 0;
  std::atomic<int64_t> bytes = 0;
  std::atomic<double> fraction = -1;
  /// The part of `fraction` that earlier runs did, which says nothing of this one's speed.
  std::atomic<double> skipped_fraction = 0;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool draws_;
  ProgressCallback callback_;
  std::optional<HeartbeatScope> scope_;
};

/// Writes a line to standard error at once, in the place of any bar. For what cannot wait until a
/// call returns.
void print_warning(std::string_view message);

/// One line of at most `width` characters.
std::string progress_line(const Progress& progress, double skipped_fraction, double seconds,
                          size_t width);

}  // namespace shardsmith
