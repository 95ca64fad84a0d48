#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "shardsmith/detail/front_end.h"

namespace shardsmith {

/// Collects remarks for the user: each once, and only so many. Thread-safe.
class Warnings {
 public:
  void add(std::string message) {
    message = for_terminal(message);
    const std::scoped_lock lock(mutex_);
    if (messages_.size() > kMost || std::ranges::count(messages_, message) > 0) return;
    messages_.push_back(messages_.size() < kMost ? std::move(message)
                                                 : "more warnings are left out");
  }
  std::vector<std::string> messages() const {
    const std::scoped_lock lock(mutex_);
    return messages_;
  }

 private:
  static constexpr size_t kMost = 20;
  mutable std::mutex mutex_;
  std::vector<std::string> messages_;
};

}  // namespace shardsmith
