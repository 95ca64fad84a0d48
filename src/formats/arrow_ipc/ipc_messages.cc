// Field numbers are those of Message.fbs and File.fbs in Arrow's format.

#include "formats/arrow_ipc/ipc_messages.h"

#include <algorithm>
#include <cstring>

#include "shardsmith/error.h"

namespace shardsmith {
namespace {

constexpr int64_t kTrailerBytes = 10;

std::string_view part(std::string_view bytes, int64_t at, int64_t length) {
  if (at < 0 || length < 0 || at > std::ssize(bytes) - length) {
    throw DataError("it is cut off, or an offset points outside it");
  }
  return bytes.substr(at, length);
}

template <typename T>
T read(std::string_view bytes, int64_t at) {
  T value;
  std::memcpy(&value, part(bytes, at, sizeof(T)).data(), sizeof(T));
  return value;
}

// A FlatBuffers table starts with the distance back to a list of its fields' offsets.
struct FlatTable {
  std::string_view bytes;
  int64_t at;

  static FlatTable root(std::string_view bytes) { return {bytes, read<uint32_t>(bytes, 0)}; }

  // Zero if the field is absent.
  int64_t position(int field) const {
    const int64_t list = at - read<int32_t>(bytes, at);
    const int64_t slot = 4 + (2 * field);
    const int64_t offset =
        slot < read<uint16_t>(bytes, list) ? read<uint16_t>(bytes, list + slot) : 0;
    return offset == 0 ? 0 : at + offset;
  }

  template <typename T>
  T number(int field) const {
    return position(field) == 0 ? T{} : read<T>(bytes, position(field));
  }

  FlatTable child(int field) const { return {bytes, position(field) + number<uint32_t>(field)}; }

  std::string_view structs(int field, int64_t width) const {
    if (position(field) == 0) return {};
    const int64_t list = child(field).at;
    return part(bytes, list + 4, width * read<uint32_t>(bytes, list));
  }
};

// Its bytes are empty at the mark that ends a stream.
IpcMessage message_at(std::string_view bytes, int64_t at) {
  constexpr uint8_t kRecordBatch = 3;
  const int64_t prefix = read<int32_t>(bytes, at) == -1 ? 8 : 4;
  const int64_t length = read<int32_t>(bytes, at + prefix - 4);
  if (length == 0) return {};
  const FlatTable message = FlatTable::root(part(bytes, at + prefix, length));
  const std::string_view body = part(bytes, at + prefix + length, message.number<int64_t>(3));
  IpcMessage result{part(bytes, at, prefix + length + std::ssize(body)),
                    message.number<uint8_t>(1) == kRecordBatch};
  if (result.is_batch) {
    result.rows = message.child(2).number<int64_t>(0);
    result.compressed = message.child(2).position(3) != 0;
  }
  return result;
}

}  // namespace

std::vector<IpcMessage> stream_messages(std::string_view stream) {
  std::vector<IpcMessage> messages;
  for (int64_t at = 0; at < std::ssize(stream); at += std::ssize(messages.back().bytes)) {
    const IpcMessage message = message_at(stream, at);
    if (message.bytes.empty()) {
      if (std::ssize(stream) - at > 8) throw DataError("more data follows the end of its stream");
      break;
    }
    messages.push_back(message);
  }
  return messages;
}

int64_t ipc_footer_bytes(std::string_view tail) {
  return kTrailerBytes + read<uint32_t>(tail, std::ssize(tail) - kTrailerBytes);
}

std::vector<io::ByteRange> file_blocks(std::string_view tail) {
  constexpr int64_t kBlockBytes = 24;
  const int64_t length = ipc_footer_bytes(tail);
  const std::string_view list =
      FlatTable::root(part(tail, std::ssize(tail) - length, length - kTrailerBytes))
          .structs(3, kBlockBytes);
  std::vector<io::ByteRange> blocks(list.size() / kBlockBytes);
  for (int64_t i = 0; i < std::ssize(blocks); ++i) {
    blocks[i] = {read<int64_t>(list, i * kBlockBytes), read<int32_t>(list, (i * kBlockBytes) + 8)};
  }
  return blocks;
}

std::vector<IpcMessage> file_batches(std::string_view file) {
  std::vector<IpcMessage> batches;
  for (const io::ByteRange& block : file_blocks(file))
    batches.push_back(message_at(file, block.offset));
  return batches;
}

IpcLayout batch_layout(std::string_view metadata, int64_t body) {
  const int64_t prefix = read<int32_t>(metadata, 0) == -1 ? 8 : 4;
  const FlatTable batch =
      FlatTable::root(part(metadata, prefix, read<int32_t>(metadata, prefix - 4))).child(2);
  IpcLayout layout{batch.number<int64_t>(0), batch.position(3) != 0};
  const std::string_view nodes = batch.structs(1, 16);
  for (int64_t at = 0; at < std::ssize(nodes); at += 16) {
    layout.nodes.emplace_back(read<int64_t>(nodes, at), read<int64_t>(nodes, at + 8));
  }
  const std::string_view buffers = batch.structs(2, 16);
  for (int64_t at = 0; at < std::ssize(buffers); at += 16) {
    const auto within_reason = [](int64_t number) {
      return std::clamp<int64_t>(number, 0, int64_t{1} << 60);
    };
    layout.buffers.push_back({body + within_reason(read<int64_t>(buffers, at)),
                              within_reason(read<int64_t>(buffers, at + 8))});
  }
  return layout;
}

}  // namespace shardsmith
