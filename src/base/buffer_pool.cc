#include "base/buffer_pool.h"

#include <arrow/buffer.h>

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/arrow_status.h"
#include "base/pages.h"

namespace shardsmith {

struct BufferPool::FreeList {
  int64_t block_bytes = 0;
  std::mutex mutex;
  std::vector<Pages> blocks;
};

class BufferPool::Loan : public arrow::MutableBuffer {
 public:
  Loan(std::shared_ptr<FreeList> free_list, Pages block, int64_t bytes)
      : MutableBuffer(block.as<uint8_t>(), bytes),
        free_list_(std::move(free_list)),
        block_(std::move(block)) {}

  ~Loan() override {
    const std::scoped_lock lock(free_list_->mutex);
    free_list_->blocks.push_back(std::move(block_));
  }

 private:
  std::shared_ptr<FreeList> free_list_;
  Pages block_;
};

BufferPool::BufferPool(int64_t block_bytes) : free_list_(std::make_shared<FreeList>()) {
  free_list_->block_bytes = block_bytes;
}

bool BufferPool::takes_block(int64_t bytes) const {
  return bytes >= free_list_->block_bytes / 8 && bytes <= free_list_->block_bytes;
}

int64_t BufferPool::footprint(int64_t bytes) const {
  return takes_block(bytes) ? free_list_->block_bytes : bytes;
}

std::shared_ptr<arrow::Buffer> BufferPool::get(int64_t bytes) const {
  if (!takes_block(bytes)) return unwrap(arrow::AllocateBuffer(bytes));
  std::optional<Pages> block;
  {
    const std::scoped_lock lock(free_list_->mutex);
    if (!free_list_->blocks.empty()) {
      block.emplace(std::move(free_list_->blocks.back()));
      free_list_->blocks.pop_back();
    }
  }
  if (!block) block.emplace(free_list_->block_bytes);
  return std::make_shared<Loan>(free_list_, std::move(*block), bytes);
}

}  // namespace shardsmith
