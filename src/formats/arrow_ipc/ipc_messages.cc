// Field numbers are those of Message.fbs and File.fbs in Arrow's format.

#include "formats/arrow_ipc/ipc_messages.h"

#include <cstring>

#include "shardsmith/error.h"

namespace shardsmith {
namespace {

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

std::vector<IpcMessage> file_batches(std::string_view file) {
  constexpr int64_t kTrailerBytes = 10;
  constexpr int64_t kBlockBytes = 24;
  const int64_t end = std::ssize(file) - kTrailerBytes;
  const int64_t length = read<int32_t>(file, end);
  const FlatTable footer = FlatTable::root(part(file, end - length, length));
  if (footer.position(3) == 0) return {};
  const int64_t blocks = footer.child(3).at;
  const std::string_view list =
      part(footer.bytes, blocks + 4, kBlockBytes * read<uint32_t>(footer.bytes, blocks));
  std::vector<IpcMessage> batches(list.size() / kBlockBytes);
  for (int64_t i = 0; i < std::ssize(batches); ++i)
    batches[i] = message_at(file, read<int64_t>(list, i * kBlockBytes));
  return batches;
}

}  // namespace shardsmith
