#pragma once

// The few facts of IPC messages that Arrow's API keeps to itself. All functions throw DataError.

#include <cstdint>
#include <string_view>
#include <vector>

namespace shardsmith {

struct IpcMessage {
  /// The whole message, with its prefix and body.
  std::string_view bytes;
  bool is_batch = false;
  int64_t rows = 0;
  bool compressed = false;
};

/// Every message of a stream.
std::vector<IpcMessage> stream_messages(std::string_view stream);

/// The record batches that the footer of a file lists.
std::vector<IpcMessage> file_batches(std::string_view file);

}  // namespace shardsmith
