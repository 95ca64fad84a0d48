#pragma once

#include <span>
#include <vector>

#include "base/cache.h"
#include "base/row_index.h"
#include "columns/buffers.h"
#include "formats/arrow_ipc/ipc_messages.h"

namespace shardsmith {

/// Whether a row of this type is a run of each buffer.
bool has_plain_layout(const FieldPtr& field);

/// Fetches rows of a batch with a plain layout: first their offsets, then just their values. It
/// goes through the batch's nodes and buffers in the order of the schema. Throws DataError.
class RowPicker {
 public:
  /// Small buffers are `kept`.
  RowPicker(const io::FileBytes& file, const IpcLayout& layout, const CacheShare& kept)
      : file_(file), layout_(layout), kept_(kept) {}

  void skip(const TypePtr& given);
  DataPtr pick(const TypePtr& given, std::span<const RowRange> ranges);
  /// Of all rows of a list that has offsets.
  std::vector<int32_t> list_lengths(const arrow::DataType& type);

 private:
  io::ByteRange next_buffer();
  std::vector<BufferPtr> items(io::ByteRange buffer, std::span<const RowRange> ranges,
                               int64_t width) const;
  BufferPtr bits(io::ByteRange buffer, std::span<const RowRange> ranges, int64_t count) const;
  template <typename Offset>
  BufferPtr offsets(std::vector<RowRange>& ranges, int64_t count);

  const io::FileBytes& file_;
  const IpcLayout& layout_;
  const CacheShare& kept_;
  size_t node_ = 0;
  size_t buffer_ = 0;
};

}  // namespace shardsmith
