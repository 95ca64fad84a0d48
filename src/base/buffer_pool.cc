#include "base/buffer_pool.h"

#include <arrow/buffer.h>
#include <sys/mman.h>

#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "base/arrow_status.h"

namespace shardsmith {
namespace {

constexpr int64_t kHugePage = 2 << 20;

struct FreeBlock {
  void operator()(uint8_t* block) const { std::free(block); }
};
using Block = std::unique_ptr<uint8_t, FreeBlock>;

Block allocate(int64_t bytes) {
  const int64_t rounded = (bytes + kHugePage - 1) / kHugePage * kHugePage;
  Block block(static_cast<uint8_t*>(std::aligned_alloc(kHugePage, rounded)));
  if (!block) throw std::bad_alloc();
  madvise(block.get(), rounded, MADV_HUGEPAGE);
  return block;
}

}  // namespace

struct BufferPool::Shelf {
  int64_t block_bytes = 0;
  std::mutex mutex;
  std::vector<Block> blocks;
};

class BufferPool::Loan : public arrow::MutableBuffer {
 public:
  Loan(std::shared_ptr<Shelf> shelf, Block block, int64_t bytes)
      : MutableBuffer(block.get(), bytes), shelf_(std::move(shelf)), block_(std::move(block)) {}

  ~Loan() override {
    const std::scoped_lock lock(shelf_->mutex);
    shelf_->blocks.push_back(std::move(block_));
  }

 private:
  std::shared_ptr<Shelf> shelf_;
  Block block_;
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
  Block block;
  {
    const std::scoped_lock lock(shelf_->mutex);
    if (!shelf_->blocks.empty()) {
      block = std::move(shelf_->blocks.back());
      shelf_->blocks.pop_back();
    }
  }
  if (!block) block = allocate(shelf_->block_bytes);
  return std::make_shared<Loan>(shelf_, std::move(block), bytes);
}

}  // namespace shardsmith
