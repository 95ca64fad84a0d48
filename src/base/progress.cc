#include "base/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/units.h"
#include "shardsmith/detail/engine_parts.h"

namespace shardsmith {
namespace {

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void draw(const std::string& line) { std::fputs(("\r" + line + "\x1b[K").c_str(), stderr); }

}  // namespace

ProgressMeter::ProgressMeter(Idle /*idle*/, bool quiet, ProgressCallback callback)
    : draws_(!quiet && isatty(STDERR_FILENO) != 0), callback_(std::move(callback)) {}

ProgressMeter::ProgressMeter(bool quiet, ProgressCallback callback)
    : ProgressMeter(Idle(), quiet, std::move(callback)) {
  scope_.emplace([this] { show({rows, rejected, bytes, fraction}); });
}

HeartbeatScope ProgressMeter::listen() {
  return HeartbeatScope([this] { show({rows, rejected, bytes, fraction}); });
}

ProgressMeter::~ProgressMeter() {
  if (draws_) draw("");
}

double ProgressMeter::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void ProgressMeter::show(const Progress& now) const {
  if (draws_) draw(progress_line(now, skipped_fraction, seconds(), terminal_width() - 1));
  if (callback_) callback_(now);
}

void run_with_progress(bool quiet, const std::function<void(const ProgressCallback&)>& work) {
  const ProgressMeter meter(ProgressMeter::Idle(), quiet, nullptr);
  work([&](const Progress& now) { meter.show(now); });
}

void print_warning(std::string_view message) {
  const char* const clear = isatty(STDERR_FILENO) != 0 ? "\r\x1b[K" : "";
  std::fputs(fmt::format("{}shardsmith: warning: {}\n", clear, message).c_str(), stderr);
}

std::string progress_line(const Progress& progress, double skipped_fraction, double seconds,
                          size_t width) {
  const auto rate = [&](int64_t amount) {
    return static_cast<int64_t>(static_cast<double>(amount) / std::max(seconds, 1e-3));
  };
  std::string line =
      fmt::format("{}  {}/s  {}/s", format_count(progress.rows, "row"),
                  format_count(rate(progress.rows)), format_size(rate(progress.bytes)));
  if (progress.rejected > 0) line += fmt::format("  {} rejected", format_count(progress.rejected));
  if (progress.fraction >= 0) {
    const double fraction = std::min(progress.fraction, 1.0);
    if (fraction > skipped_fraction) {
      const double left = seconds * (1 - fraction) / (fraction - skipped_fraction);
      line += fmt::format("  {} left", format_duration(left));
    }
    constexpr size_t kBarWidth = 16;
    const std::string filled(static_cast<size_t>(fraction * kBarWidth), '#');
    line = fmt::format("{:3.0f}% [{:-<{}}] {}", 100 * fraction, filled, kBarWidth, line);
  }
  return line.substr(0, width);
}

}  // namespace shardsmith
