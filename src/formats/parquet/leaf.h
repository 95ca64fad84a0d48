#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "columns/buffers.h"

namespace parquet {
class ColumnDescriptor;
}

namespace shardsmith::pages {

/// What decoding needs to know of one leaf column.
struct Leaf {
  const parquet::ColumnDescriptor* descriptor;
  int max_repetition;
  int max_definition;
  /// Of a decoded value: 1 for a boolean, and 0 for byte arrays, which have lengths.
  int width;
  bool is_boolean;
};

/// Bytes that grow at their end, without being cleared first.
class ByteSink {
 public:
  int64_t size() const { return size_; }
  void reserve(int64_t bytes);
  /// Room for this many more bytes, valid until the next call.
  char* extend(int64_t bytes) {
    if (size_ + bytes > capacity_) reserve(std::max(size_ + bytes, 2 * capacity_));
    size_ += bytes;
    return data_ + size_ - bytes;
  }
  void append(std::string_view bytes) { bytes.copy(extend(std::ssize(bytes)), bytes.size()); }
  BufferPtr finish();

 private:
  std::shared_ptr<arrow::ResizableBuffer> buffer_;
  char* data_ = nullptr;
  int64_t size_ = 0;
  int64_t capacity_ = 0;
};

/// Equal levels in a row. A list without nulls takes two of these, however long it is.
struct LevelRun {
  int repetition;
  int definition;
  int64_t count;
};

/// Some rows of a leaf column, as Parquet has them.
struct LeafRows {
  std::vector<LevelRun> levels;
  /// The values that are not null, and for byte arrays where each ends.
  ByteSink values;
  std::vector<int64_t> ends;

  void add_levels(const LevelRun& run) {
    if (!levels.empty() && levels.back().repetition == run.repetition &&
        levels.back().definition == run.definition) {
      levels.back().count += run.count;
    } else {
      levels.push_back(run);
    }
  }
  void add_bytes(std::string_view value) {
    values.append(value);
    ends.push_back(values.size());
  }
};

inline void ByteSink::reserve(int64_t bytes) {
  if (!buffer_) buffer_ = unwrap(arrow::AllocateResizableBuffer(0));
  capacity_ = std::max(capacity_, bytes);
  check(buffer_->Resize(capacity_, false));
  data_ = buffer_->mutable_data_as<char>();
}

inline BufferPtr ByteSink::finish() {
  reserve(0);
  check(buffer_->Resize(size_, false));
  return std::move(buffer_);
}

}  // namespace shardsmith::pages
