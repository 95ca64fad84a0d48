// Field numbers are those of Message.fbs and File.fbs in Arrow's format.

#include "formats/arrow_ipc/ipc_messages.h"

#include <arrow/buffer.h>

#include <algorithm>

#include "base/heartbeat.h"
#include "formats/checked_bytes.h"
#include "shardsmith/error.h"

namespace shardsmith {
namespace {

constexpr int64_t kTrailerBytes = 10;
constexpr uint8_t kRecordBatch = 3;

[[noreturn]] void cut_off() { throw DataError("it is cut off, or an offset points outside it"); }
using Bytes = CheckedBytes<cut_off>;

// A FlatBuffers table starts with the distance back to a list of its fields' offsets.
struct FlatTable {
  Bytes bytes;
  int64_t at;

  static FlatTable root(Bytes bytes) { return {bytes, bytes.load<uint32_t>(0)}; }

  // Zero if the field is absent.
  int64_t position(int field) const {
    const int64_t list = at - bytes.load<int32_t>(at);
    const int64_t slot = 4 + (2 * field);
    const int64_t offset =
        slot < bytes.load<uint16_t>(list) ? bytes.load<uint16_t>(list + slot) : 0;
    return offset == 0 ? 0 : at + offset;
  }

  template <typename T>
  T number(int field) const {
    return position(field) == 0 ? T{} : bytes.load<T>(position(field));
  }

  FlatTable child(int field) const { return {bytes, position(field) + number<uint32_t>(field)}; }

  Bytes structs(int field, int64_t width) const {
    if (position(field) == 0) return Bytes("");
    const int64_t list = child(field).at;
    return bytes.part(list + 4, width * bytes.load<uint32_t>(list));
  }
};

// A message starts with a mark, unless it is from before 2019, and the length of its metadata.
Bytes take_metadata(Bytes& message) {
  if (message.load<int32_t>(0) == -1) message.take(4);
  const int64_t length = Bytes(message.take(4)).load<int32_t>(0);
  return Bytes(message.take(length));
}

}  // namespace

IpcMessage message_at(std::string_view bytes, int64_t at) {
  Bytes rest = Bytes(bytes).from(at);
  const Bytes metadata = take_metadata(rest);
  if (metadata.size() == 0) return {};
  const FlatTable message = FlatTable::root(metadata);
  rest.take(message.number<int64_t>(3));
  const std::string_view whole = bytes.substr(at, bytes.size() - at - rest.size());
  if (message.number<uint8_t>(1) != kRecordBatch) return {whole};
  return {whole, true, message.child(2).number<int64_t>(0), message.child(2).position(3) != 0};
}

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

std::vector<IpcPlace> stream_places(const io::FileBytes& stream) {
  std::vector<IpcPlace> places;
  for (int64_t at = 0; at < stream.size(); heartbeat()) {
    const auto first = stream.read(at, std::min<int64_t>(stream.size() - at, 8));
    const Bytes prefix{std::string_view(*first)};
    const int64_t mark = prefix.load<int32_t>(0) == -1 ? 4 : 0;
    const int64_t length = prefix.load<uint32_t>(mark);
    if (length == 0 && stream.size() - at > 8) {
      throw DataError("more data follows the end of its stream");
    }
    if (length == 0) break;
    const auto metadata = stream.read(at + mark + 4, length);
    const FlatTable message = FlatTable::root(Bytes(std::string_view(*metadata)));
    const IpcPlace place{{at, mark + 4 + length},
                         message.number<int64_t>(3),
                         message.number<uint8_t>(1) == kRecordBatch};
    at += place.header.length;
    if (place.body_bytes < 0 || place.body_bytes > stream.size() - at) cut_off();
    at += place.body_bytes;
    places.push_back(place);
  }
  return places;
}

int64_t ipc_footer_bytes(std::string_view tail) {
  return kTrailerBytes + Bytes(tail).load<uint32_t>(tail.size() - kTrailerBytes);
}

std::vector<io::ByteRange> file_blocks(std::string_view tail) {
  constexpr int64_t kBlockBytes = 24;
  const int64_t length = ipc_footer_bytes(tail);
  const Bytes footer = Bytes(tail).part(tail.size() - length, length - kTrailerBytes);
  const Bytes list = FlatTable::root(footer).structs(3, kBlockBytes);
  std::vector<io::ByteRange> blocks(list.size() / kBlockBytes);
  for (int64_t i = 0; i < std::ssize(blocks); ++i) {
    blocks[i] = {list.load<int64_t>(i * kBlockBytes), list.load<int32_t>((i * kBlockBytes) + 8)};
  }
  return blocks;
}

IpcLayout batch_layout(std::string_view metadata, int64_t body) {
  Bytes message(metadata);
  const FlatTable batch = FlatTable::root(take_metadata(message)).child(2);
  IpcLayout layout{batch.number<int64_t>(0), batch.position(3) != 0};
  for (Bytes nodes = batch.structs(1, 16); nodes.size() > 0; nodes.take(16))
    layout.nodes.emplace_back(nodes.load<int64_t>(0), nodes.load<int64_t>(8));
  const auto within_reason = [](int64_t n) { return std::clamp<int64_t>(n, 0, int64_t{1} << 60); };
  for (Bytes buffers = batch.structs(2, 16); buffers.size() > 0; buffers.take(16)) {
    layout.buffers.push_back(
        {body + within_reason(buffers.load<int64_t>(0)), within_reason(buffers.load<int64_t>(8))});
  }
  return layout;
}

}  // namespace shardsmith
