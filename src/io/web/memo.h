#pragma once

#include <unistd.h>

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "base/heartbeat.h"

namespace shardsmith::io::web {

/// Guards every Memo. It is held only for a look at a table, and over fork.
std::mutex& memo_mutex();

/// Values that take a request to make, and that one thread makes for all who wait. Safe over fork:
/// a child does not wait for what a thread of its parent was making. Never destroy one.
template <typename T>
class Memo {
 public:
  using Value = std::shared_ptr<const T>;
  using Clock = std::chrono::steady_clock;

  /// Past `most` values it starts anew.
  explicit Memo(size_t most) : most_(most) {}

  /// Calls make() unless there is a value of at most this age. If that throws, the next caller
  /// tries for itself.
  template <typename Make>
  Value get(const std::string& key, const Make& make,
            Clock::duration oldest = Clock::duration::max()) {
    for (;; heartbeat()) {
      std::unique_lock lock(memo_mutex());
      if (entries_.size() > most_) entries_.clear();
      Entry& entry = entries_[key];
      if (entry.value && Clock::now() - entry.made <= oldest) return entry.value;
      if (std::exchange(entry.maker, getpid()) != getpid()) break;
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    try {
      return put(key, std::make_shared<const T>(make()));
    } catch (...) {
      const std::scoped_lock lock(memo_mutex());
      entries_[key].maker = 0;
      throw;
    }
  }

  Value find(const std::string& key) {
    const std::scoped_lock lock(memo_mutex());
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : found->second.value;
  }

  Value put(const std::string& key, Value value) {
    const std::scoped_lock lock(memo_mutex());
    if (entries_.size() > most_) entries_.clear();
    entries_[key] = {value, Clock::now()};
    return value;
  }

  /// Drops a value that has turned out stale, unless another thread has replaced it already.
  void forget(const std::string& key, const Value& stale) {
    const std::scoped_lock lock(memo_mutex());
    if (const auto found = entries_.find(key);
        found != entries_.end() && found->second.value == stale)
      found->second.value = nullptr;
  }

 private:
  struct Entry {
    Value value;
    Clock::time_point made;
    pid_t maker = 0;
  };

  size_t most_;
  std::map<std::string, Entry> entries_;
};

}  // namespace shardsmith::io::web
