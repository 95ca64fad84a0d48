#pragma once

// The few facts of IPC messages that Arrow's API keeps to itself. All functions throw DataError.

#include <cstdint>
#include <string_view>
#include <vector>

#include "io/file_bytes.h"

namespace shardsmith {

struct IpcMessage {
  /// The whole message, with its prefix and body.
  std::string_view bytes;
  bool is_batch = false;
  int64_t rows = 0;
  bool compressed = false;
};

/// Where a record batch has its arrays.
struct IpcLayout {
  int64_t rows = 0;
  bool compressed = false;
  /// Each array's length and count of nulls, and each buffer's place in the file.
  std::vector<std::pair<int64_t, int64_t>> nodes;
  std::vector<io::ByteRange> buffers;
};

/// Of a message without its body, which starts at `body` in the file.
IpcLayout batch_layout(std::string_view metadata, int64_t body);

/// Given a file's last bytes: how many hold its footer, and where its batches' messages lie.
int64_t ipc_footer_bytes(std::string_view tail);
std::vector<io::ByteRange> file_blocks(std::string_view tail);

/// Its bytes are empty at the mark that ends a stream.
IpcMessage message_at(std::string_view bytes, int64_t at);
/// Every message of a stream.
std::vector<IpcMessage> stream_messages(std::string_view stream);

struct IpcPlace {
  io::ByteRange header;
  int64_t body_bytes;
  bool is_batch;
};
/// The same for a stream that is not mapped.
std::vector<IpcPlace> stream_places(const io::FileBytes& stream);

}  // namespace shardsmith
