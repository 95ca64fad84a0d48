#include "io/read_ahead.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <utility>

#include "base/permutation.h"
#include "base/thread_pool.h"
#include "io/read_window.h"
#include "shardsmith/error.h"

namespace shardsmith::io {
namespace {

// A disk reads a gap this small in less time than one more request takes.
constexpr int64_t kLargestMappedGap = 16 << 10;
// Linux cuts advice down to a device's read-ahead window, which is 128 KiB by default.
constexpr int64_t kLargestAdvice = 128 << 10;
// The system's own read-ahead serves a longer run well, and with larger pages.
constexpr int64_t kLongestAdvisedRun = 32 << 20;
// More might push the first pages out of memory before they are used.
constexpr int64_t kMostAdvised = int64_t{1} << 30;
// One page fault on a disk costs about as much as asking for this many pages that are in memory.
constexpr int64_t kPatience = 2048;

std::atomic<int64_t> last_wait = INT64_MIN / 2;
// Rises whenever a thread finds that it has waited for a page that nobody asked for.
std::atomic<int64_t> unasked_faults = 0;
thread_local int64_t own_faults = 0;

int64_t microseconds_now() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(time).count();
}

int64_t page_size() {
  static const int64_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

void touch(const char* byte) { std::ignore = +*static_cast<const volatile char*>(byte); }

// What this thread has read from storage, as a number that any read changes. mincore cannot tell,
// since it calls every page resident in a file that the user may not write.
int64_t disk_use() {
  rusage use{};
  getrusage(RUSAGE_THREAD, &use);
  own_faults = use.ru_majflt;
  return use.ru_majflt + use.ru_inblock;
}

// Where recent reads ended.
std::atomic<const char*>& recent_end(const char* place) {
  static std::array<std::atomic<const char*>, 256> ends;
  return ends[scramble(reinterpret_cast<uintptr_t>(place)) % ends.size()];
}

// The offsets of consecutive rows overlap by one.
bool continues_scan(std::string_view run) {
  return std::ranges::any_of(std::array<size_t, 3>{0, 4, 8}, [&](size_t overlap) {
    return overlap < run.size() && recent_end(&run[overlap]) == &run[overlap];
  });
}

void advise(std::string_view run) {
  const int64_t before =
      static_cast<int64_t>(reinterpret_cast<uintptr_t>(run.data()) % page_size());
  for (int64_t at = -before; at < std::ssize(run); at += kLargestAdvice) {
    madvise(const_cast<char*>(run.data() + at), std::min(kLargestAdvice, std::ssize(run) - at),
            MADV_WILLNEED);
  }
}

std::vector<std::string_view> join_neighbours(std::vector<std::string_view> parts) {
  std::ranges::sort(parts, std::less(), [](std::string_view part) { return part.data(); });
  std::vector<std::string_view> runs;
  for (int64_t i = 0, total = 0; i < std::ssize(parts) && total < kMostAdvised;) {
    const char* const begin = parts[i].data();
    const char* end = begin;
    for (; i < std::ssize(parts) && parts[i].data() - end <= kLargestMappedGap; ++i) {
      end = std::max(end, parts[i].data() + parts[i].size(), std::less());
    }
    if (end - begin > kLongestAdvisedRun) continue;
    runs.emplace_back(begin, end);
    total += end - begin;
  }
  return runs;
}

// Returns whether any had to come from storage.
bool bring_in(std::span<const std::string_view> runs) {
  const int64_t before = disk_use();
  for (size_t i = 0; i < runs.size(); heartbeat()) advise(runs[i++]);
  std::optional<ThreadBudget::Loan> loan;
  if (has_waited_lately()) loan.emplace();
  for (const std::string_view run : runs) touch(&run.back());
  return disk_use() != before;
}

}  // namespace

void MappedReads::add(std::string_view bytes, int64_t offset, int64_t length) {
  if (offset >= 0 && offset < std::ssize(bytes) && length > 0) add(bytes.substr(offset, length));
}

void MappedReads::wait() {
  // To make a request takes microseconds, so one core cannot keep a fast disk busy.
  constexpr int64_t kRunsPerThread = 128;
  std::vector<std::string_view> runs = join_neighbours(std::exchange(parts_, {}));
  for (const std::string_view run : runs) ends_.push_back(run.data() + run.size());
  std::erase_if(runs, continues_scan);
  if (runs.empty()) return;
  const size_t shares = std::clamp<int64_t>(std::ssize(runs) / kRunsPerThread, 1, thread_count(0));
  std::atomic<bool> missed = false;
  parallel_for(shares, 0, [&](size_t i) {
    const size_t begin = runs.size() * i / shares;
    if (bring_in(std::span(runs).subspan(begin, (runs.size() * (i + 1) / shares) - begin)))
      missed = true;
  });
  if (!missed) return;
  missed_ = true;
  last_wait = microseconds_now();
}

bool ColdWatch::is_due() const {
  return patience_.load(std::memory_order_relaxed) > 0 ||
         microseconds_now() >= next_sample_.load(std::memory_order_relaxed);
}

void ColdWatch::run(size_t count, const std::function<void(MappedReads&)>& name_parts) {
  const auto ask = [&](size_t step) {
    MappedReads reads(step);
    try {
      name_parts(reads);
    } catch (const DataError&) {
      reads.parts_.clear();
    }
    reads.wait();
    // Only now, since values may well begin where their own header ended.
    for (const char* const end : reads.ends_) recent_end(end).store(end, std::memory_order_relaxed);
    return reads;
  };
  const int64_t start = microseconds_now();
  const int64_t faults_before = own_faults;
  disk_use();
  if (own_faults > faults_before) ++unasked_faults;
  if (const int64_t faults = unasked_faults; faults_seen_.exchange(faults) != faults) {
    patience_ = kPatience;
  }
  if (patience_ <= 0) {
    const size_t step = std::max<size_t>(count / (4 + (count / 256)), 1);
    if (!ask(step).missed_) {
      // Samples take a hundredth of the time.
      const int64_t now = microseconds_now();
      next_sample_ = now + std::clamp<int64_t>(100 * (now - start), 500, 20'000);
      return;
    }
    patience_ = kPatience;
    if (step == 1) return;
  }
  const MappedReads all = ask(1);
  patience_ = all.missed_ ? kPatience : patience_ - std::max<int64_t>(std::ssize(all.ends_), count);
}

void read_ends_ahead(std::string_view file) {
  read_ahead(1, [&](MappedReads& reads) {
    reads.add(file.substr(0, 4 << 10));
    reads.add(file.substr(file.size() - std::min<size_t>(file.size(), 12 << 10)));
  });
}

void ReadWindow::add(std::string_view part) {
  starts_.push_back(parts_.empty() ? 0 : starts_.back() + std::ssize(parts_.back()));
  parts_.push_back(part);
}

void ReadWindow::reach(size_t part) {
  constexpr int64_t kWindowBytes = 6 << 20;
  if (part >= parts_.size()) return;
  const int64_t end = starts_[part] + std::ssize(parts_[part]) + kWindowBytes;
  for (size_t next = asked_; next < parts_.size() && starts_[next] < end; next = asked_) {
    if (asked_.compare_exchange_strong(next, next + 1) && !parts_[next].empty())
      advise(parts_[next]);
  }
}

bool has_waited_lately() { return microseconds_now() - last_wait < 1'000'000; }

void touch_pages(std::string_view part) {
  for (size_t at = 0; at < part.size(); at += page_size()) touch(&part[at]);
}

}  // namespace shardsmith::io
