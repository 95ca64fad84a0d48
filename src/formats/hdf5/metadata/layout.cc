#include "formats/hdf5/metadata/layout.h"

namespace shardsmith::hdf5 {
namespace {

Shape chunk_extents(Cursor& message, uint64_t count, uint64_t width) {
  Shape extents(count);
  for (int64_t& extent : extents) {
    extent = static_cast<int64_t>(message.number(width));
    expect(extent > 0);
  }
  return extents;
}

Layout read_oldest_layout(Cursor message) {
  const uint64_t count = message.byte();
  const uint64_t kind = message.byte();
  expect(kind <= Layout::kChunked);
  Layout layout{static_cast<Layout::Kind>(kind)};
  message.take(5);
  if (kind == Layout::kCompact) {
    message.take(4 * count);
    layout.values = message.take(message.number(4));
    return layout;
  }
  layout.address = message.address();
  if (kind == Layout::kChunked) layout.chunk = chunk_extents(message, count, 4);
  return layout;
}

// Version 5 differs from 4 only in the width of sizes in the index, which the index says itself.
void read_new_chunking(Cursor message, Layout& layout) {
  const uint64_t flags = message.byte();
  const uint64_t count = message.byte();
  const uint64_t width = message.byte();
  expect(flags < 4 && width <= 8);
  layout.filters_edge_chunks = (flags & 1) == 0;
  layout.chunk = chunk_extents(message, count, width);
  const uint64_t index = message.byte();
  expect(index >= Layout::kSingle && index <= Layout::kNewTree);
  layout.index = static_cast<Layout::Index>(index);
  if (index == Layout::kSingle && (flags & 2) != 0) {
    layout.bytes = message.length();
    layout.skipped_filters = message.number(4);
  }
  // The parameters for creating the index, which its header repeats.
  constexpr std::array kParameterBytes = {0, 0, 0, 1, 5, 6};
  layout.address = message.after(kParameterBytes[index]).address();
}

}  // namespace

Layout read_layout(Cursor message) {
  const uint64_t version = message.version("a dataset's layout", 1, 5);
  if (version < 3) return read_oldest_layout(message);
  const uint64_t kind = message.byte();
  expect(kind <= (version == 3 ? Layout::kChunked : Layout::kVirtual));
  Layout layout{static_cast<Layout::Kind>(kind)};
  if (kind == Layout::kCompact) layout.values = message.take(message.number(2));
  if (kind == Layout::kContiguous) {
    layout.address = message.address();
    layout.bytes = message.length();
  }
  if (kind == Layout::kVirtual) {
    layout.address = message.address();
    layout.heap_object = message.number(4);
  }
  if (kind == Layout::kChunked && version > 3) read_new_chunking(message, layout);
  if (kind == Layout::kChunked && version == 3) {
    const uint64_t count = message.byte();
    layout.address = message.address();
    layout.chunk = chunk_extents(message, count, 4);
  }
  return layout;
}

Fill read_fill(const Object& dataset) {
  std::optional<Cursor> message = dataset.find(Message::kFill);
  if (!message) {
    message = dataset.find(Message::kOldFill);
    return {message ? message->take(message->number(4)) : ""};
  }
  constexpr uint64_t kNever = 1;
  const bool is_old = message->version("a fill value", 1, 3) < 3;
  const uint64_t flags = message->byte();
  Fill fill{.is_never_written = (is_old ? message->byte() : flags >> 2 & 3) == kNever};
  if (is_old ? message->byte() == 0 : (flags & 0x20) == 0) return fill;
  const auto bytes = static_cast<int32_t>(message->number(4));
  if (bytes > 0) fill.value = message->take(bytes);
  return fill;
}

}  // namespace shardsmith::hdf5
