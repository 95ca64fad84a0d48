#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/file.h"

namespace shardsmith::io {

/// A program that exchanges messages with us on its descriptor 3. Each is its length in 8 bytes, in
/// this machine's order, and then its bytes. Waits have heartbeats. For one thread at a time.
class ChildProcess {
 public:
  /// Null if there is no such program. It gets neither our input and output nor the terminal's
  /// signals. Throws StorageError.
  static std::unique_ptr<ChildProcess> start(std::span<const std::string> command);
  ChildProcess(int id, Descriptor socket) : id_(id), socket_(std::move(socket)) {}
  /// Kills it.
  ~ChildProcess();

  /// If it has ended, the next receive() tells.
  void send(std::string_view message) const;
  /// Nothing once it has ended.
  std::optional<std::string> receive() const;

 private:
  bool transfer(char* bytes, size_t count, bool sends) const;

  int id_;
  Descriptor socket_;
};

}  // namespace shardsmith::io
