#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

namespace shardsmith::io {

/// For cold parts of maps that take long to decode. read_ahead() would wait for all of them, while
/// this keeps the disk a little ahead of the threads that decode. Thread-safe, but for add().
class ReadWindow {
 public:
  /// In about the order in which they will be read.
  void add(std::string_view part);

  /// Asks for the parts up to this one and some way past it, and does not wait.
  void reach(size_t part);

 private:
  std::vector<std::string_view> parts_;
  /// The bytes before each part.
  std::vector<int64_t> starts_;
  std::atomic<size_t> asked_ = 0;
};

}  // namespace shardsmith::io
