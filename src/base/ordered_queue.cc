#include "base/ordered_queue.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "shardsmith/error.h"

namespace shardsmith {

OrderedQueue::OrderedQueue(const Options& options)
    : options_(options), helpers_(options.threads.kind, [this] { help(); }) {
  options_.threads.count = thread_count(options.threads.count);
}

int OrderedQueue::startable() const {
  if (is_stopped_) return 0;
  return static_cast<int>(
      std::clamp<int64_t>(options_.threads.count - running_jobs_, 0, std::ssize(unstarted_)));
}

bool OrderedQueue::is_deliverable() const {
  return !is_stopped_ && !is_delivering_ && !entries_.empty() && entries_.front().is_ready;
}

void OrderedQueue::ask_for_threads() {
  const bool delivers = !options_.delivers_to_caller && is_deliverable();
  const int wanted = is_stopped_ ? 0 : busy_helpers_ + startable() + (delivers ? 1 : 0);
  if (std::exchange(wanted_helpers_, wanted) != wanted) helpers_.want(wanted);
}

// Runs the first delivery, or the next job.
void OrderedQueue::run(Lock& lock, bool delivers) {
  Entry& entry = delivers ? entries_.front() : *unstarted_.front();
  if (delivers) {
    is_delivering_ = true;
  } else {
    unstarted_.pop_front();
    ++running_jobs_;
  }
  ask_for_threads();
  lock.unlock();
  const JobScope scope([this] { return is_stopped_.load(); });
  std::exception_ptr failure;
  try {
    if (delivers) std::exchange(entry.delivery, nullptr)();
    if (!delivers) entry.delivery = std::exchange(entry.job, nullptr)();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (delivers) {
    is_delivering_ = false;
    bytes_ -= entry.bytes;
    entries_.pop_front();
  } else {
    --running_jobs_;
    entry.is_ready = true;
    if (failure)
      entry.delivery = [own = std::exchange(failure, {})] { std::rethrow_exception(own); };
  }
  if (scope.interruption) failure = scope.interruption;
  if (failure && !is_stopped_.exchange(true)) failure_ = std::move(failure);
  changed_.notify_all();
}

// One job at most, so that the pool can give the thread to whatever needs it more.
void OrderedQueue::help() {
  Lock lock(mutex_);
  const auto can_deliver = [this] { return !options_.delivers_to_caller && is_deliverable(); };
  ++busy_helpers_;
  if (!can_deliver() && startable() > 0) run(lock, false);
  while (can_deliver()) run(lock, true);
  --busy_helpers_;
  ask_for_threads();
}

void OrderedQueue::wait(const std::function<bool()>& is_over) {
  heartbeat();
  std::optional<ThreadBudget::Loan> loan;
  Lock lock(mutex_);
  const auto must_deliver = [this] {
    return is_deliverable() && (options_.delivers_to_caller || !helpers_.has_threads());
  };
  const auto must_start = [this] { return startable() > 0 && !helpers_.has_threads(); };
  const auto must_work = [&] { return must_deliver() || must_start(); };
  while (!is_stopped_ && !is_over()) {
    // Helpers come and go without the lock, so each question is asked only once.
    const bool delivers = must_deliver();
    if (!loan && (delivers || must_start())) {
      run(lock, delivers);
      ask_for_threads();
      continue;
    }
    if (!loan) loan.emplace();
    changed_.wait_for(lock, kHeartbeatInterval,
                      [&] { return is_stopped_ || is_over() || must_work(); });
    const bool works = must_work();
    lock.unlock();
    heartbeat();
    if (works) loan.reset();
    lock.lock();
  }
  if (failure_) std::rethrow_exception(failure_);
  if (is_stopped_) throw Interrupted();
}

void OrderedQueue::add(Entry entry) {
  wait([this, bytes = entry.bytes] {
    return entries_.empty() ||
           (std::ssize(entries_) < options_.most_jobs && bytes <= options_.most_bytes - bytes_);
  });
  const Lock lock(mutex_);
  bytes_ += entry.bytes;
  Entry& added = entries_.emplace_back(std::move(entry));
  if (!added.is_ready) unstarted_.push_back(&added);
  ask_for_threads();
}

void OrderedQueue::set_threads(int count) {
  const Lock lock(mutex_);
  options_.threads.count = count;
  ask_for_threads();
}

void OrderedQueue::wait_until(int64_t left) {
  wait([this, left] { return std::ssize(entries_) <= left; });
}

int64_t OrderedQueue::size() const {
  const Lock lock(mutex_);
  return std::ssize(entries_);
}

void OrderedQueue::stop() {
  const Lock lock(mutex_);
  is_stopped_ = true;
  ask_for_threads();
  changed_.notify_all();
}

}  // namespace shardsmith
