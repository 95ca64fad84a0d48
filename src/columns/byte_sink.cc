#include "columns/byte_sink.h"

namespace shardsmith {

void ByteSink::reserve(int64_t bytes) {
  if (!buffer_) buffer_ = unwrap(arrow::AllocateResizableBuffer(0, buffer_memory()));
  capacity_ = std::max(capacity_, bytes);
  check(buffer_->Resize(capacity_, false));
  data_ = buffer_->mutable_data_as<char>();
}

BufferPtr ByteSink::finish() {
  reserve(0);
  check(buffer_->Resize(size_, false));
  return std::move(buffer_);
}

}  // namespace shardsmith
