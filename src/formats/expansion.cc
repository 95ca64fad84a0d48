#include "formats/expansion.h"

#include <arrow/memory_pool.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/fail.h"
#include "base/units.h"

namespace shardsmith {
namespace {

// As powers of two. zstd's best is 32,768 to one.
constexpr int kAlwaysAllowed = 26;
constexpr int kGreatestRatio = 15;
constexpr int kNeverAllowed = 34;

int limit_for(int64_t stored) {
  const auto width = static_cast<int>(std::bit_width(static_cast<uint64_t>(stored)));
  return std::clamp(width + kGreatestRatio, kAlwaysAllowed, kNeverAllowed);
}

std::string too_large(int64_t size, int limit) {
  return fmt::format(
      "it claims that one buffer holds {}, which is past the limit of {} for its size",
      format_size(size), format_size(int64_t{1} << limit));
}

class LimitedPool : public arrow::MemoryPool {
 public:
  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    return size > int64_t{1} << limit ? refuse(size) : pool_->Allocate(size, alignment, out);
  }
  arrow::Status Reallocate(int64_t before, int64_t size, int64_t alignment, uint8_t** at) override {
    return size > int64_t{1} << limit ? refuse(size)
                                      : pool_->Reallocate(before, size, alignment, at);
  }
  void Free(uint8_t* buffer, int64_t size, int64_t alignment) override {
    pool_->Free(buffer, size, alignment);
  }
  int64_t bytes_allocated() const override { return pool_->bytes_allocated(); }
  int64_t total_bytes_allocated() const override { return pool_->total_bytes_allocated(); }
  int64_t num_allocations() const override { return pool_->num_allocations(); }
  std::string backend_name() const override { return pool_->backend_name(); }

  int limit = 0;

 private:
  arrow::Status refuse(int64_t size) const {
    return arrow::Status::Invalid(too_large(size, limit));
  }

  arrow::MemoryPool* pool_ = arrow::default_memory_pool();
};

}  // namespace

void check_expansion(int64_t stored, int64_t size) {
  if (size > int64_t{1} << limit_for(stored)) throw DataError(too_large(size, limit_for(stored)));
}

arrow::MemoryPool* pool_for_file_of(int64_t stored) {
  // Buffers point to their pool, and may be freed at exit.
  static auto* const pools = [] {
    auto* const made = new std::array<LimitedPool, kNeverAllowed + 1>();
    for (int limit = 0; limit <= kNeverAllowed; ++limit) (*made)[limit].limit = limit;
    return made;
  }();
  return &(*pools)[limit_for(stored)];
}

}  // namespace shardsmith
