#include "columns/shared_arena.h"

#include <arrow/memory_pool.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <tuple>
#include <utility>

#include "base/pages.h"

namespace shardsmith {
namespace {

// The arena is a row of slabs of 64 units each, and a word for each slab says which are taken. No
// lock guards them, so that none can be held across a fork. What does not fit goes to Arrow's pool.
class ArenaPool : public arrow::ProxyMemoryPool {
 public:
  ArenaPool() : ProxyMemoryPool(arrow::default_memory_pool()) {}

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    const bool suits = size >= kUnitBytes / 2 && size <= kSlabBytes && alignment <= kUnitBytes;
    *out = suits ? take(units_of(size)) : nullptr;
    return *out != nullptr ? arrow::Status::OK() : ProxyMemoryPool::Allocate(size, alignment, out);
  }

  arrow::Status Reallocate(int64_t old_size, int64_t size, int64_t alignment,
                           uint8_t** bytes) override {
    if (holds(*bytes) && units_of(size) == units_of(old_size)) return arrow::Status::OK();
    uint8_t* moved = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(size, alignment, &moved));
    std::memcpy(moved, *bytes, std::min(old_size, size));
    Free(std::exchange(*bytes, moved), old_size, alignment);
    return arrow::Status::OK();
  }

  void Free(uint8_t* bytes, int64_t size, int64_t alignment) override {
    if (!holds(bytes)) return ProxyMemoryPool::Free(bytes, size, alignment);
    const int64_t unit = (bytes - start_.load()) / kUnitBytes;
    taken_[unit / 64] &= ~(ones(units_of(size)) << (unit % 64));
  }

  void open() {
    ++users_;
    if (start_ != nullptr) return;
    try {
      auto* const mapped = static_cast<uint8_t*>(map_pages(kBytes));
      if (uint8_t* none = nullptr; !start_.compare_exchange_strong(none, mapped)) {
        unmap_pages(mapped, kBytes);
      }
    } catch (const std::bad_alloc&) {
      // Where addresses are scarce, Arrow's pool serves alone.
      return;
    }
  }

  void close() {
    if (--users_ > 0 || start_ == nullptr) return;
    for (int64_t slab = 0; slab < kSlabs; ++slab) {
      if (uint64_t none = 0; !taken_[slab].compare_exchange_strong(none, ones(64))) continue;
      madvise(start_ + (slab * kSlabBytes), kSlabBytes, MADV_DONTNEED);
      taken_[slab] = 0;
    }
  }

  bool is_open() const { return users_ > 0 && start_ != nullptr; }

 private:
  static constexpr int64_t kUnitBytes = 64 << 10;
  static constexpr int64_t kSlabBytes = 64 * kUnitBytes;
  static constexpr int64_t kSlabs = 64;
  static constexpr int64_t kBytes = kSlabs * kSlabBytes;

  static int64_t units_of(int64_t bytes) { return (bytes + kUnitBytes - 1) / kUnitBytes; }
  static uint64_t ones(int64_t count) { return ~uint64_t{0} >> (64 - count); }

  // A bit for each place from which so many units are free.
  static uint64_t openings(uint64_t taken, int64_t units) {
    uint64_t free = ~taken;
    for (int64_t known = 1; known < units;) {
      const int64_t step = std::min(known, units - known);
      free &= free >> step;
      known += step;
    }
    return free;
  }

  bool holds(const uint8_t* bytes) const {
    return reinterpret_cast<uintptr_t>(bytes) - reinterpret_cast<uintptr_t>(start_.load()) < kBytes;
  }

  uint8_t* take(int64_t units) {
    for (int64_t slab = 0; slab < kSlabs; ++slab) {
      uint64_t taken = taken_[slab];
      while (const uint64_t places = openings(taken, units)) {
        const int unit = std::countr_zero(places);
        if (taken_[slab].compare_exchange_weak(taken, taken | ones(units) << unit)) {
          return start_ + (slab * kSlabBytes) + (unit * kUnitBytes);
        }
      }
    }
    return nullptr;
  }

  std::atomic<int> users_ = 0;
  std::atomic<uint8_t*> start_ = nullptr;
  std::array<std::atomic<uint64_t>, kSlabs> taken_{};
};

// It is never destroyed, since buffers may outlive any static.
std::atomic<ArenaPool*> arena_pool = nullptr;

}  // namespace

arrow::MemoryPool* buffer_memory() {
  ArenaPool* const pool = arena_pool;
  return pool != nullptr && pool->is_open() ? pool : arrow::default_memory_pool();
}

SharedArena::SharedArena() {
  if (arena_pool == nullptr) {
    auto made = std::make_unique<ArenaPool>();
    if (ArenaPool* none = nullptr; arena_pool.compare_exchange_strong(none, made.get())) {
      std::ignore = made.release();
    }
  }
  arena_pool.load()->open();
}

SharedArena::~SharedArena() { arena_pool.load()->close(); }

}  // namespace shardsmith
