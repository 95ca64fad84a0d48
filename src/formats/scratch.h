#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/object_pool.h"
#include "columns/buffers.h"
#include "formats/codecs.h"
#include "formats/unshuffle.h"

namespace shardsmith {

/// Memory that is used again and again, with arbitrary contents.
class ScratchBuffer {
 public:
  /// Followed by kDecodingSlack spare bytes, and valid until the next call.
  std::span<char> get(int64_t bytes) {
    if (!buffer_ || buffer_->size() < bytes + kDecodingSlack) {
      buffer_ = allocate<char>(bytes + kDecodingSlack);
    }
    return {buffer_->mutable_data_as<char>(), static_cast<size_t>(bytes)};
  }

  bool holds(const char* byte) const {
    if (!buffer_) return false;
    const char* const start = buffer_->data_as<char>();
    return !std::less()(byte, start) && std::less()(byte, start + buffer_->size());
  }

  void trim() {
    if (buffer_ && buffer_->size() > 16 << 20) buffer_.reset();
  }

 private:
  BufferPtr buffer_;
};

/// What a thread needs to decode or encode a block.
struct Scratch {
  Codecs codecs;
  ScratchBuffer block;
  ScratchBuffer filtered;
  std::vector<Plane> planes;

  void trim() {
    block.trim();
    filtered.trim();
  }

  static ObjectPool<Scratch>::Loan borrow() {
    // Never destroyed, since Arrow's memory pool may go first.
    static auto* const pool = new ObjectPool<Scratch>();
    return ObjectPool<Scratch>::Loan(*pool);
  }
};

}  // namespace shardsmith
