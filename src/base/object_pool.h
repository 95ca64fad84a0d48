#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <tuple>

namespace shardsmith {

/// Objects that are costly to make, kept for whichever thread needs one next. No lock guards them,
/// so that none can be held across a fork. Each has a method trim(), to give up unusual amounts of
/// memory.
template <typename T>
class ObjectPool {
 public:
  ObjectPool() = default;
  ObjectPool(const ObjectPool&) = delete;
  ObjectPool& operator=(const ObjectPool&) = delete;
  ~ObjectPool() {
    for (const auto& item : idle_) delete item.load();
  }

  /// It must end before the pool does.
  class Loan {
   public:
    // A thread looks first where it left its last, which is in its core's cache.
    explicit Loan(ObjectPool& pool) : pool_(pool) {
      for (size_t i = 0; i < kPlaces && !item_; ++i) {
        const size_t place = (last_place + i) % kPlaces;
        if (pool.idle_[place].load(std::memory_order_relaxed) == nullptr) continue;
        item_.reset(pool.idle_[place].exchange(nullptr));
        last_place = place;
      }
      if (!item_) item_ = std::make_unique<T>();
    }

    ~Loan() {
      item_->trim();
      for (size_t i = 0; i < kPlaces; ++i, last_place = (last_place + 1) % kPlaces) {
        T* none = nullptr;
        if (pool_.idle_[last_place].compare_exchange_strong(none, item_.get())) {
          std::ignore = item_.release();
          return;
        }
      }
    }

    T& operator*() const { return *item_; }

   private:
    ObjectPool& pool_;
    std::unique_ptr<T> item_;
  };

 private:
  static constexpr size_t kPlaces = 256;
  static inline thread_local size_t last_place = 0;

  /// Owned.
  std::array<std::atomic<T*>, kPlaces> idle_{};
};

}  // namespace shardsmith
