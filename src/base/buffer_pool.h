#pragma once

#include <cstdint>
#include <memory>

namespace arrow {
class Buffer;
}

namespace shardsmith {

/// Hands out large buffers and takes them back when they are released. The first touch of fresh
/// memory costs more than filling it, so blocks are reused and backed by huge pages. Thread-safe;
/// buffers may outlive the pool.
class BufferPool {
 public:
  explicit BufferPool(int64_t block_bytes);

  /// A mutable buffer with arbitrary contents. One larger than a block is not reused.
  std::shared_ptr<arrow::Buffer> get(int64_t bytes) const;

  /// The memory that such a buffer holds.
  int64_t footprint(int64_t bytes) const;

 private:
  bool takes_block(int64_t bytes) const;
  struct FreeList;
  class Loan;
  std::shared_ptr<FreeList> free_list_;
};

}  // namespace shardsmith
