#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>

#include "columns/buffers.h"

namespace shardsmith {

/// Bytes that grow at their end, without being cleared first. They lie in Arrow's pool, which
/// reuses large blocks where malloc would ask the kernel for fresh ones.
class ByteSink {
 public:
  int64_t size() const { return size_; }
  std::string_view view() const { return {data_, static_cast<size_t>(size_)}; }
  void reserve(int64_t bytes);
  /// Room for this many more bytes, valid until the next call.
  char* extend(int64_t bytes) {
    if (size_ + bytes > capacity_) reserve(std::max(size_ + bytes, 2 * capacity_));
    size_ += bytes;
    return data_ + size_ - bytes;
  }
  void append(std::string_view bytes) { bytes.copy(extend(std::ssize(bytes)), bytes.size()); }
  /// Takes bytes off the end.
  void drop(int64_t bytes) { size_ -= bytes; }
  BufferPtr finish();

 private:
  std::shared_ptr<arrow::ResizableBuffer> buffer_;
  char* data_ = nullptr;
  int64_t size_ = 0;
  int64_t capacity_ = 0;
};

}  // namespace shardsmith
