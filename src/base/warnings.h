#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace shardsmith {

/// Collects remarks for the user: each once, and only so many. Not thread-safe.
class Warnings {
 public:
  void add(std::string message) {
    if (messages_.size() > kMost || std::ranges::count(messages_, message) > 0) return;
    messages_.push_back(messages_.size() < kMost ? std::move(message)
                                                 : "more warnings are left out");
  }
  const std::vector<std::string>& messages() const { return messages_; }

 private:
  static constexpr size_t kMost = 20;
  std::vector<std::string> messages_;
};

}  // namespace shardsmith
