#include "base/buffer_pool.h"

#include <arrow/buffer.h>

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/arrow_status.h"
#include "base/pages.h"

namespace shardsmith {

struct BufferPool::Shelf {
  int64_t block_bytes = 0;
  std::mutex mutex;
  std::vector<Pages> blocks;
};

class BufferPool::Loan : public arrow::MutableBuffer {
 public:
  Loan(std::shared_ptr<Shelf> shelf, Pages block, int64_t bytes)
      : MutableBuffer(block.as<uint8_t>(), bytes),
        shelf_(std::move(shelf)),
        block_(std::move(block)) {}

  ~Loan() override {
    const std::scoped_lock lock(shelf_->mutex);
    shelf_->blocks.push_back(std::move(block_));
  }

 private:
  std::shared_ptr<Shelf> shelf_;
  Pages block_;
};

BufferPool::BufferPool(int64_t block_bytes) : shelf_(std::make_shared<Shelf>()) {
  shelf_->block_bytes = block_bytes;
}

bool BufferPool::takes_block(int64_t bytes) const {
  return bytes >= shelf_->block_bytes / 8 && bytes <= shelf_->block_bytes;
}

int64_t BufferPool::footprint(int64_t bytes) const {
  return takes_block(bytes) ? shelf_->block_bytes : bytes;
}

std::shared_ptr<arrow::Buffer> BufferPool::get(int64_t bytes) const {
  if (!takes_block(bytes)) return unwrap(arrow::AllocateBuffer(bytes));
  std::optional<Pages> block;
  {
    const std::scoped_lock lock(shelf_->mutex);
    if (!shelf_->blocks.empty()) {
      block.emplace(std::move(shelf_->blocks.back()));
      shelf_->blocks.pop_back();
    }
  }
  if (!block) block.emplace(shelf_->block_bytes);
  return std::make_shared<Loan>(shelf_, std::move(*block), bytes);
}

}  // namespace shardsmith
